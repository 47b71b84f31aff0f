// The snapshots of a capture, in order of time.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <string>
#include <vector>

namespace spillway::kernel {

struct Snapshot {
  // For Capture::Open.
  std::string folder;
  // From its /proc/uptime. If any snapshot lacks that, they count as a second apart.
  absl::Duration uptime;
};

// A folder that holds t0/, t1/... stands for those. Refuses snapshots that are out of order.
absl::StatusOr<std::vector<Snapshot>> ListSnapshots(const std::vector<std::string>& folders);

}  // namespace spillway::kernel
