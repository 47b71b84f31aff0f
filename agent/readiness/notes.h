// What a balancer gate is waiting for, in words.
#pragma once

#include <vector>

#include "agent/module/half.h"
#include "agent/traffic/config.h"

namespace spillway::readiness {

// For `spillway explain`: empty unless the pod has a balancer gate.
std::vector<module::Note> ExplainGate(const Pod& pod, const traffic::ReadinessConfig& config);
// For `spillway status`: a count, and a line for each of the first few pods that wait.
std::vector<module::Note> SummarizeGates(const std::vector<PodPtr>& pods,
                                         const traffic::ReadinessConfig& config);

}  // namespace spillway::readiness
