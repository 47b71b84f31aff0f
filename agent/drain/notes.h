// What `spillway status` and `spillway explain` say of drains.
#pragma once

#include <string>
#include <vector>

#include "agent/module/half.h"
#include "agent/podstate/drain_state.h"
#include "agent/traffic/config.h"
#include "agent/traffic/connections.h"

namespace spillway::drain {

// "waiting for ...", deadline aside. `connections` may be null.
std::string DescribeWait(const Pod& pod, podstate::Drain drain, const traffic::DrainConfig& config,
                         const traffic::ConnectionCounter* connections);

// Empty unless the pod drains.
std::vector<module::Note> ExplainDrain(const Pod& pod, const traffic::DrainConfig& config,
                                       const traffic::ConnectionCounter* connections);

// A count, and a line for each of the first few pods that drain.
std::vector<module::Note> SummarizeDrains(const std::vector<PodPtr>& pods,
                                          const traffic::DrainConfig& config);

}  // namespace spillway::drain
