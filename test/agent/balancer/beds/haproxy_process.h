#pragma once

#include <optional>
#include <string>

#include "agent/balancer/tcp.h"
#include "sdk/file.h"
#include "test/support/support.h"

namespace spillway::test {

// A real HAProxy, with retries off. Backend "bN" is served on port(N) of 127.0.0.1.
class HaproxyProcess {
 public:
  // Empty if it is not installed.
  static std::string Program();

  // The runtime API listens on `admin_host`. Each backend gets `backend_options`.
  HaproxyProcess(const std::string& admin_host, int backends,
                 const std::string& backend_options = "option http-server-close");

  const balancer::HostPort& admin() const { return admin_; }
  int port(int backend) const { return ports_.at(backend); }

  absl::StatusOr<std::string> Send(const std::string& command) const;
  // Forgets every server that was added at run time, as a reload does.
  void Restart();

 private:
  TempDir dir_;
  balancer::HostPort admin_;
  std::vector<int> ports_;
  std::vector<Fd> reservations_;
  std::optional<Process> process_;
};

}  // namespace spillway::test
