// From API objects to the plain data that the rules read.
#pragma once

#include "agent/ipgc/cluster_view.h"
#include "agent/ipgc/pod_facts.h"
#include "proto/k8s/node.pb.h"
#include "sdk/pod.h"

namespace spillway::ipgc {

PodFacts FactsOf(const Pod& pod);
NodeState StateOf(const corev1::Node& node);

}  // namespace spillway::ipgc
