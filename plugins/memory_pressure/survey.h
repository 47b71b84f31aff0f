// Everyone's memory at one moment, and the reading of it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include <map>
#include <string>
#include <vector>

#include "sdk/builtin.h"
#include "sdk/kernel/reader.h"

namespace spillway::memory {

// Stands for a pod's UID or a service's cgroup, so that ten minutes of surveys stay small.
using Key = size_t;
inline Key KeyOf(const std::string& name) { return std::hash<std::string>()(name); }

struct Sample {
  Bytes usage;
  int64_t refaults = 0;
  // False if `usage` is the most that it could be, because the pod's files could not be trusted.
  bool measured = true;
};

struct Survey {
  absl::Time time;
  // A pod that has no cgroup is here, with no usage.
  absl::flat_hash_map<Key, Sample> pods;
  absl::flat_hash_map<Key, Bytes> services;
  // By scope.
  std::map<std::string, Bytes> headroom;
};

// Counts the reads that failed, and remembers the last few.
class Problems {
 public:
  // Returns whether the read worked.
  template <typename T>
  bool Check(const absl::StatusOr<T>& result, absl::Time now) {
    if (!result.ok()) Add(result.status(), now);
    return result.ok();
  }
  void Add(const absl::Status& status, absl::Time now);
  // A file that went with its cgroup is normal: it is counted, and no problem.
  void AddVanished() { ++count_; }

  void AddTo(sdk::Report& report, absl::Time now) const;

 private:
  int64_t count_ = 0;
  std::map<std::string, absl::Time> last_seen_;
};

// Reads every pod and, if asked, every service. The caller adds the headroom.
Survey TakeSurvey(sdk::Host& host, kernel::Reader& reader, bool with_services, Problems& problems);

}  // namespace spillway::memory
