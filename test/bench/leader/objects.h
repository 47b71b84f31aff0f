// Objects of the size and shape that a real cluster's have, for nodes that do not exist.
#pragma once

#include "agent/kube/json.h"

namespace spillway::bench {

inline constexpr int kPodsPerNode = 30;
inline constexpr int kNamespaces = 50;

std::string NamespaceOf(int pod);
// Each holds a status, which for a pod and a SpillwayNode has to be written separately.
kube::Json MakeNode(int node);
kube::Json MakeSpillwayNode(int node);
kube::Json MakePod(int pod);

}  // namespace spillway::bench
