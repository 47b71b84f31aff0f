#include "agent/balancer/tcp.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <memory>

#include "agent/balancer/balancer.h"
#include "sdk/loop.h"
#include "sdk/status_macros.h"

namespace spillway::balancer {
namespace {

constexpr size_t kMaxReplyBytes = 64 << 20;

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

absl::StatusOr<Addresses> LookUp(const std::string& host, int port, int flags) {
  const addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found)) {
    return absl::UnavailableError(absl::StrCat("cannot resolve ", host, ": ", gai_strerror(error)));
  }
  return Addresses(found, freeaddrinfo);
}

absl::Status Await(const Fd& fd, int16_t events, absl::Time deadline, const Proceed& proceed) {
  while (!proceed || proceed()) {
    const absl::Duration left = std::min(deadline - SteadyNow(), absl::Milliseconds(100));
    if (left <= absl::ZeroDuration()) return absl::UnavailableError("no answer in time");
    pollfd wanted = {.fd = fd.get(), .events = events};
    if (poll(&wanted, 1, static_cast<int>(absl::ToInt64Milliseconds(left)) + 1) > 0) return {};
  }
  return absl::CancelledError("cancelled");
}

absl::Status Failure(int error) {
  return absl::UnavailableError(absl::ErrnoToStatus(error, "connection failed").message());
}

}  // namespace

std::string HostPort::ToString() const {
  return IsIpv6(host) ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

absl::StatusOr<HostPort> ParseHostPort(absl::string_view text) {
  const size_t colon = text.rfind(':');
  absl::string_view host = text.substr(0, colon);
  const bool bracketed = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  HostPort parsed = {std::string(host)};
  const bool good_host =
      bracketed ? !CanonicalAddress(parsed.host).empty() : IsSafeName(host) && !IsIpv6(parsed.host);
  if (colon == absl::string_view::npos || !good_host ||
      !absl::SimpleAtoi(text.substr(colon + 1), &parsed.port) || parsed.port < 1 ||
      parsed.port > 65535) {
    return absl::InvalidArgumentError(
        "write HOST:PORT, such as 10.0.0.7:9999 or \"[fd00::7]:9999\"");
  }
  return parsed;
}

std::string CanonicalAddress(const std::string& text) {
  if (text.find('\0') != std::string::npos) return "";
  const int family = IsIpv6(text) ? AF_INET6 : AF_INET;
  in6_addr binary = {};
  char printed[INET6_ADDRSTRLEN] = {};
  if (inet_pton(family, text.c_str(), &binary) == 1)
    inet_ntop(family, &binary, printed, sizeof printed);
  return printed;
}

absl::StatusOr<std::vector<std::string>> Resolve(const std::string& host) {
  SPILLWAY_ASSIGN_OR_RETURN(const Addresses found, LookUp(host, 0, 0));
  std::vector<std::string> addresses;
  for (const addrinfo* one = found.get(); one; one = one->ai_next) {
    char printed[NI_MAXHOST] = {};
    getnameinfo(one->ai_addr, one->ai_addrlen, printed, sizeof printed, nullptr, 0, NI_NUMERICHOST);
    addresses.emplace_back(printed);
  }
  return addresses;
}

absl::StatusOr<Fd> Dial(const HostPort& to, absl::Duration timeout, const Proceed& proceed) {
  SPILLWAY_ASSIGN_OR_RETURN(const Addresses peer, LookUp(to.host, to.port, AI_NUMERICHOST));
  Fd fd(socket(peer->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd || (connect(fd.get(), peer->ai_addr, peer->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return Failure(errno);
  }
  SPILLWAY_RETURN_IF_ERROR(Await(fd, POLLOUT, SteadyNow() + timeout, proceed));
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return Failure(error);
  return fd;
}

absl::StatusOr<std::string> Exchange(const HostPort& to, absl::string_view request,
                                     absl::Duration timeout, const Proceed& proceed) {
  const absl::Time deadline = SteadyNow() + timeout;
  SPILLWAY_ASSIGN_OR_RETURN(const Fd fd, Dial(to, timeout, proceed));
  // A command that is given up must not stay queued, to arrive when a partition heals.
  const linger discard = {.l_onoff = 1, .l_linger = 0};
  setsockopt(fd.get(), SOL_SOCKET, SO_LINGER, &discard, sizeof discard);
  while (!request.empty()) {
    SPILLWAY_RETURN_IF_ERROR(Await(fd, POLLOUT, deadline, proceed));
    const ssize_t sent = send(fd.get(), request.data(), request.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return Failure(errno);
    request.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  std::string reply;
  char buffer[16 << 10];
  while (reply.size() <= kMaxReplyBytes) {
    SPILLWAY_RETURN_IF_ERROR(Await(fd, POLLIN, deadline, proceed));
    const ssize_t received = recv(fd.get(), buffer, sizeof buffer, 0);
    if (received == 0) return reply;
    if (received < 0 && errno != EAGAIN) return Failure(errno);
    reply.append(buffer, std::max<ssize_t>(received, 0));
  }
  return absl::OutOfRangeError("the reply is over 64 MiB");
}

}  // namespace spillway::balancer
