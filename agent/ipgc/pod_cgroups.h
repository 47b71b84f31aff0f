#pragma once

#include <absl/status/statusor.h>

#include <set>
#include <string>

namespace spillway::ipgc {

// The UIDs of the pods that have a cgroup beneath `mount`, such as /sys/fs/cgroup, on v1 or v2 and
// under either of kubelet's drivers. Fails if kubelet's tree is not there to see.
absl::StatusOr<std::set<std::string>> ListPodCgroups(const std::string& mount);

}  // namespace spillway::ipgc
