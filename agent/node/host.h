// `spillway agent`: runs the node half of every module.
#pragma once

#include <absl/status/status.h>

#include <string>

namespace spillway::node {

struct Options {
  std::string config_path;
  std::string conf_dir;
  std::string state_dir = "/var/lib/spillway";
  std::string kubeconfig;
  std::string node_name;
  // If set, there is no cluster, and the pods are these manifests.
  std::string pods_path;
  std::string admin_socket;
  std::string metrics_address;
  // Set if the agent runs in a pod. It then lives through a bad config, in dry run, since a crash
  // loop would hide the cause and do the node no good.
  std::string self_uid;
};

// Returns on SIGINT or SIGTERM, or at once if it cannot start.
absl::Status Run(Options options);

}  // namespace spillway::node
