// Addresses, and TCP with deadlines.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <functional>
#include <string>
#include <vector>

#include "sdk/file.h"

namespace spillway::balancer {

struct HostPort {
  // "HOST:PORT", with an IPv6 host in brackets.
  std::string ToString() const;

  std::string host;
  int port = 0;
};

absl::StatusOr<HostPort> ParseHostPort(absl::string_view text);

// One spelling for each IP address; empty if `text` is not one.
std::string CanonicalAddress(const std::string& text);
inline bool IsIpv6(const std::string& address) { return address.find(':') != std::string::npos; }

// Every address of a name. It may block for as long as the resolver does.
absl::StatusOr<std::vector<std::string>> Resolve(const std::string& host);

// Asked every 100 ms during a wait; false gives up.
using Proceed = std::function<bool()>;

// `to.host` is an IP address. The socket does not block.
absl::StatusOr<Fd> Dial(const HostPort& to, absl::Duration timeout,
                        const Proceed& proceed = nullptr);

// Connects, sends `request`, and reads until the peer closes, up to 64 MiB.
absl::StatusOr<std::string> Exchange(const HostPort& to, absl::string_view request,
                                     absl::Duration timeout, const Proceed& proceed = nullptr);

}  // namespace spillway::balancer
