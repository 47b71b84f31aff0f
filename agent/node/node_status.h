// Keeps this node's SpillwayNode in existence, and its status true.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "agent/module/half.h"
#include "agent/module/node_cluster.h"

namespace spillway::node {

struct NodeStatus {
  module::NodeSummary summary;
  std::string config_hash;
  std::vector<std::string> problems;
};

// Blocks, and writes only what the cache shows to differ.
absl::Status WriteNodeStatus(const module::NodeCluster& cluster, const std::string& node_name,
                             const NodeStatus& status);

}  // namespace spillway::node
