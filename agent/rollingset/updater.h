// Takes RollingSets' pods through their updates: the thin shell around NextStep.
#pragma once

#include <absl/synchronization/mutex.h>

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/control/controller.h"
#include "agent/cri/runtime.h"
#include "agent/kube/cache.h"
#include "agent/kube/client.h"
#include "agent/kube/events.h"
#include "agent/rollingset/step.h"
#include "agent/traffic/connections.h"

namespace spillway::rollingset {

struct Settings {
  Config config;
  traffic::DrainConfig drain;
};

// Works from construction to destruction.
class Updater {
 public:
  struct Options {
    kube::Client* client;
    const kube::Cache<Pod>* pods;
    kube::Events* events;
    control::Health* health;
    std::function<Settings()> settings;
    // The agent's. The leader has none, and so neither pulls nor counts connections.
    cri::Runtime* runtime = nullptr;
    // The leader's: whether a node has an agent, which then gets time to take each step.
    std::function<bool(const std::string& node)> has_agent;
  };

  explicit Updater(Options options);

  // For a change of config.
  void SyncAll();

 private:
  struct Owed {
    std::string step;
    absl::Time since;
  };

  absl::Status Sync(const std::string& key);
  // How much longer the leader should leave this step to the agent.
  absl::Duration Patience(const Pod& pod, const Step& step, const Config& config);
  absl::Status Perform(const Pod& pod, Step step, const Settings& settings);
  absl::Status Apply(const Pod& pod, const Step& step) const;
  absl::Status Fail(const Pod& pod, State state, const std::string& message) const;
  absl::Status Record(const Pod& pod, const State& state) const;
  absl::Status Prepare(const std::string& key);
  absl::Status Pull(const Pod& pod, const Order& order, const Config& config) const;

  const Options options_;
  traffic::ConnectionCounter connections_;
  absl::Mutex mutex_;
  std::map<std::string, Owed> owed_ ABSL_GUARDED_BY(mutex_);  // By key.
  kube::WorkQueue steps_{{.first = absl::Milliseconds(50), .limit = absl::Seconds(10)}};
  // Apart from the steps, because a pull may take minutes.
  kube::WorkQueue pulls_{{.first = absl::Seconds(5), .limit = absl::Minutes(5), .jitter = 0.2}};
  kube::Subscription subscription_;
  control::Controller step_workers_;
  control::Controller pull_workers_;
};

}  // namespace spillway::rollingset
