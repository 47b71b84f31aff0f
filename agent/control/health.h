// Which of a process's reconciles keep failing. Controllers feed it, and the hosts show it in
// `status`, `explain`, the SpillwayNode and the metrics.
#pragma once

#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <map>
#include <string>
#include <vector>

#include "sdk/metrics.h"

namespace spillway::control {

// A controller, as an operator sees it.
struct Description {
  std::string module;
  // Its work, to go before "keeps failing". It is also a metric's label.
  std::string name;
  // Whether its keys are pods' NAMESPACE/NAME.
  bool keys_are_pods = false;
  // A key keeps failing once it has failed three times running, over at least this long.
  absl::Duration patience = absl::Seconds(5);
};

struct Problem {
  std::string module;
  // It holds no count of tries and no time, so that a lasting failure is published once.
  std::string text;
};

// Thread-safe. It must outlive the controllers.
class Health {
 public:
  explicit Health(Metrics& metrics) : metrics_(metrics) {}

  // Returns the id for the next two.
  int Add(Description description);
  // Its problems go with it, as when a leader's term ends.
  void Remove(int id);
  // The outcome of one reconcile.
  void Record(int id, const std::string& key, const absl::Status& status, absl::Time now);

  // One for each controller and kind of error, however many keys share it.
  std::vector<Problem> Problems() const;
  std::vector<Problem> ProblemsOfPod(const std::string& full_name) const;
  // Sets the gauge of keys that keep failing. Call it before rendering the metrics.
  void Export() const;

 private:
  struct Streak {
    absl::Time began;
    unsigned failures = 0;
    absl::Status last;
    bool lasting = false;
  };
  struct Entry {
    Description description;
    std::map<std::string, Streak> streaks;  // By key.
  };
  // The keys of one controller that keep failing with one code.
  struct Group {
    Description description;
    std::string first_key;
    absl::Status first_status;
    int keys = 0;
  };

  std::vector<Group> Groups() const;

  Metrics& metrics_;
  mutable absl::Mutex mutex_;
  int last_id_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<int, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace spillway::control
