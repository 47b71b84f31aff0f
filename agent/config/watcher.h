// Follows the config files and the node's labels while a host runs.
#pragma once

#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>

#include <functional>
#include <optional>
#include <string>

#include "agent/config/last_good.h"
#include "agent/config/loader.h"
#include "sdk/loop.h"

namespace spillway::config {

// It polls and compares content, so a ConfigMap's symlink swap, a rename and an edit in place all
// count. A change must read the same twice in a row: a file that is being rewritten is empty for a
// moment, and an empty file is a valid config.
class Watcher {
 public:
  struct Options {
    std::string path;            // empty: the defaults
    std::string host_directory;  // empty: none
    std::string state_dir;       // keeps the last good config across a restart; empty: nowhere
    std::string node_name;
    bool expects_labels = false;  // SetLabels will be called
    absl::Duration interval = absl::Milliseconds(500);
  };

  struct State {
    // What to run on: the files' config, else the last good one, else the defaults.
    Snapshot config;
    // Why the files as they are now were refused, one problem a line; or OK.
    absl::Status error;
    // There has never been a good config, and `config` holds the defaults. Destroy nothing.
    bool never_good = false;
    // The config matches by label, and this node's labels have never been known. Destroy nothing.
    bool awaits_labels = false;
  };

  explicit Watcher(Options options);

  // Calls `changed` once before it returns, then from the watcher's thread whenever the config's
  // hash, the error or a flag changes.
  void Start(std::function<void(const State&)> changed);
  // Waits for a callback under way.
  void Stop() { loop_.Stop(); }

  // Any thread may call these, even before Start.
  void SetLabels(Labels labels);
  State state() const;

 private:
  struct Inputs {
    friend bool operator==(const Inputs&, const Inputs&) = default;

    absl::StatusOr<Sources> sources;
    std::optional<Labels> labels;
  };

  Inputs Read() const;
  void Poll();
  void Apply(const Inputs& inputs);
  State Decide(const Inputs& inputs);
  // Loads `sources` into `state`, and if they are good, keeps them as the last good ones.
  absl::Status Try(const Sources& sources, const std::optional<Labels>& labels, State& state);

  const Options options_;
  std::function<void(const State&)> changed_;
  // Used by Start, then by the loop.
  Inputs last_read_;
  std::optional<Inputs> applied_;
  std::optional<LastGood> last_good_;

  mutable absl::Mutex mutex_;
  std::optional<Labels> labels_ ABSL_GUARDED_BY(mutex_);
  State state_ ABSL_GUARDED_BY(mutex_);
  Loop loop_;
};

}  // namespace spillway::config
