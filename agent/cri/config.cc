#include "agent/cri/config.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "agent/config/snapshot.h"

namespace spillway::cri {
namespace {

constexpr absl::string_view kScheme = "unix://";

absl::Status CheckEndpoint(absl::string_view endpoint) {
  if (absl::StartsWith(absl::StripPrefix(endpoint, kScheme), "/")) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "must be a unix socket's full path, such as unix:///run/containerd/containerd.sock");
}

const config::Section<Config> kSection("cri", "The node's container runtime.");

}  // namespace

void Config::Describe(Fields& fields) {
  fields.String("endpoint", &endpoint, "The socket that kubelet uses, as the agent sees it.",
                CheckEndpoint);
  fields.Duration("timeout", &timeout, "The limit on each call, other than an image pull.",
                  absl::Milliseconds(10), absl::Minutes(5));
}

std::string Config::SocketPath() const { return std::string(absl::StripPrefix(endpoint, kScheme)); }

}  // namespace spillway::cri
