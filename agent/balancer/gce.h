// One project's GCE network endpoint groups. GKE's controller programs them; this only reads.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <memory>
#include <stop_token>

#include "agent/balancer/balancer.h"
#include "agent/balancer/config.h"

namespace spillway::balancer {

struct GcePage {
  // A member is Unchecked here if it has no health of its own.
  std::vector<Member> members;
  std::string next;  // Empty on the last page.
};

// One reply to listNetworkEndpoints. A quota error is ResourceExhausted.
absl::StatusOr<GcePage> ReadGcePage(int code, absl::string_view body);

// While it backs off from an error, it repeats that error without a call.
std::unique_ptr<Balancer> NewGce(GceConfig config, absl::Duration timeout, std::stop_token stop,
                                 std::function<absl::Time()> now);

}  // namespace spillway::balancer
