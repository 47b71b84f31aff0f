#include "test/agent/balancer/beds/haproxy_process.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace spillway::test {
namespace {

// A socket that is bound but never listens keeps the port ours, and HAProxy can share it.
int ReservePort(std::vector<Fd>& reservations) {
  const int fd = reservations.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
  const int yes = 1;
  sockaddr_in address = {.sin_family = AF_INET};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(fd, reinterpret_cast<sockaddr*>(&address), size), 0);
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

}  // namespace

std::string HaproxyProcess::Program() {
  return std::string(absl::StripAsciiWhitespace(
      RunProgram({"sh", "-c", "PATH=$PATH:/usr/sbin; command -v haproxy"}).output));
}

HaproxyProcess::HaproxyProcess(const std::string& admin_host, int backends,
                               const std::string& backend_options) {
  admin_ = {admin_host, ReservePort(reservations_)};
  std::string config = absl::StrCat("global\n nbthread 1\n maxconn 400\n stats socket ipv4@",
                                    admin_.ToString(), R"( level admin
 stats maxconn 50
defaults
 mode http
 retries 0
 timeout connect 10s
 timeout check 10s
 timeout client 2m
 timeout server 2m
)");
  for (int i = 0; i < backends; ++i) {
    ports_.push_back(ReservePort(reservations_));
    absl::StrAppend(&config, "listen b", i, "\n bind 127.0.0.1:", ports_.back(),
                    "\n balance roundrobin\n option httpchk GET /healthz\n ", backend_options,
                    "\n");
  }
  dir_.Write("haproxy.cfg", config);
  Restart();
}

absl::StatusOr<std::string> HaproxyProcess::Send(const std::string& command) const {
  return balancer::Exchange(admin_, command + "\n", absl::Seconds(30));
}

void HaproxyProcess::Restart() {
  process_.emplace(std::vector<std::string>{Program(), "-db", "-f", dir_ / "haproxy.cfg"});
  EXPECT_TRUE(Eventually([this] { return Send("show info").ok(); })) << process_->Output();
}

}  // namespace spillway::test
