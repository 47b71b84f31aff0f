// The lab's emulated node, "guest", which has cgroup v2, systemd and containerd 2. Its daemons are
// 10 to 50 times slower than native: assert who went, never how soon or at which level.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "test/e2e/support/cluster.h"

namespace spillway::e2e {

inline constexpr char kGuest[] = "guest";
// For a hang, on a machine that is busy with other things.
inline constexpr absl::Duration kGuestPatience = absl::Minutes(10);

// TestMain, or a skip with its reason if there can be no guest here.
int GuestTestMain(int argc, char** argv);

// Runs test/lab/guest-node.sh. Gives the output, trimmed; or an error that holds it.
absl::StatusOr<std::string> GuestNode(std::vector<std::string> arguments);
// Runs a shell script as root in the guest.
absl::StatusOr<std::string> InGuest(const std::string& script);
// For a script that prints one number. Fails the test otherwise.
int64_t NumberInGuest(const std::string& script);

}  // namespace spillway::e2e
