// Admission reviews that are kept open. One thread serves them all.
#pragma once

#include <absl/synchronization/mutex.h>

#include <functional>
#include <list>
#include <string>

#include "agent/kube/cache.h"
#include "sdk/loop.h"
#include "sdk/pod.h"

namespace spillway::drain {

// Thread-safe.
class Holds {
 public:
  // Given the cached pod, once the cache shows it isolated.
  using Condition = std::function<bool(const Pod&)>;

  explicit Holds(const kube::Cache<Pod>& pods);

  // Calls `end` when the pod is terminating or gone, when `early` holds, or after `limit`.
  void Add(const Pod& pod, absl::Duration limit, Condition early, std::function<void()> end);
  // Call it when something that a Condition reads has changed.
  void Recheck() { loop_.Wake(); }

 private:
  struct Hold {
    std::string key;
    std::string uid;
    absl::Time until;
    Condition early;
    std::function<void()> end;
    bool seen = false;  // Until then a pod that the cache lacks is new, not gone.
  };

  bool IsOver(Hold& hold, absl::Time now) const;
  absl::Duration Step();

  const kube::Cache<Pod>& pods_;
  absl::Mutex mutex_;
  std::list<Hold> holds_ ABSL_GUARDED_BY(mutex_);
  Loop loop_;
  kube::Subscription subscription_;
};

}  // namespace spillway::drain
