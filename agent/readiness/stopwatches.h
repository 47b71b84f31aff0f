#pragma once

#include <absl/synchronization/mutex.h>

#include <map>
#include <string>

#include "sdk/loop.h"
#include "sdk/pod.h"

namespace spillway::readiness {

// How long something has been true of each pod, without a break. Thread-safe.
class Stopwatches {
 public:
  // Pass the pod while it is true, and null once it is not, which gives zero.
  absl::Duration Observe(const std::string& key, const Pod* pod) {
    const absl::MutexLock lock(&mutex_);
    if (!pod) {
      watches_.erase(key);
      return absl::ZeroDuration();
    }
    Watch& watch = watches_[key];
    if (watch.uid != Uid(*pod)) watch = {Uid(*pod), SteadyNow()};
    return SteadyNow() - watch.since;
  }

 private:
  struct Watch {
    std::string uid;
    absl::Time since;
  };

  absl::Mutex mutex_;
  std::map<std::string, Watch> watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace spillway::readiness
