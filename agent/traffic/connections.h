// A pod's open TCP connections, from the node's /proc. It needs the host's PIDs.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <absl/synchronization/mutex.h>

#include <map>
#include <string>
#include <vector>

namespace spillway::traffic {

// The peers ("ADDRESS:PORT") of the established sockets whose local port is in `ports`, from the
// text of /proc/PID/net/tcp or tcp6.
absl::StatusOr<std::vector<std::string>> ParsePeers(absl::string_view table,
                                                    const std::vector<int>& ports);

// Thread-safe.
class ConnectionCounter {
 public:
  explicit ConnectionCounter(std::string proc = "/proc") : proc_(std::move(proc)) {}

  // An error means unknown, never none.
  absl::StatusOr<std::vector<std::string>> Peers(const std::string& pod_uid,
                                                 const std::vector<int>& ports) const;

 private:
  bool InPod(const std::string& pid, const std::string& pod_uid) const;
  absl::StatusOr<std::string> FindProcess(const std::string& pod_uid) const;

  const std::string proc_;
  mutable absl::Mutex mutex_;
  // By pod UID, to save a scan of /proc at each count.
  mutable std::map<std::string, std::string> pids_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace spillway::traffic
