// The process `spillway cluster`.
#pragma once

#include <absl/status/status.h>

#include <string>

namespace spillway::cluster {

struct Options {
  std::string config_path;
  std::string kubeconfig;
  std::string ns = "spillway-system";
  std::string name;  // This replica's; by default the host name.
  std::string admin_socket;
  std::string metrics_address = ":9753";
  std::string webhook_address = ":9443";
};

// Runs every registered cluster half until SIGINT or SIGTERM.
absl::Status Run(Options options);

}  // namespace spillway::cluster
