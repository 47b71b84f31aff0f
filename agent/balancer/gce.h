// One project's GCE network endpoint groups. GKE's controller programs them; this only reads.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <memory>
#include <stop_token>

#include "agent/balancer/balancer.h"
#include "agent/balancer/config.h"

namespace spillway::balancer {

// While it backs off from an error, it repeats that error without a call.
std::unique_ptr<Balancer> NewGce(GceConfig config, absl::Duration timeout, std::stop_token stop,
                                 std::function<absl::Time()> now);

}  // namespace spillway::balancer
