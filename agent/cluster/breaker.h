// The fleet breaker's rule. Pressure on many nodes at once is more likely a bad config or a full
// cluster than many leaks, and evicting would only move it about.
#pragma once

#include <absl/time/time.h>

#include <string>
#include <vector>

#include "sdk/fields.h"

namespace spillway::cluster {

struct BreakerConfig {
  bool enabled = true;
  int percent = 20;
  int min_nodes = 5;
  absl::Duration close_after = absl::Minutes(1);
  absl::Duration expire_after = absl::Minutes(3);

  void Describe(Fields& fields);
};

struct Fleet {
  int nodes = 0;
  int under_pressure = 0;
};

// What one Ready node's agent reports.
struct NodeReport {
  std::string level;
  // The workload that its pressure is blamed on, or empty.
  std::string cause;
};

// The nodes that one workload has put under pressure count as one: stopping it is the cure.
Fleet CountFleet(const std::vector<NodeReport>& reports);

struct Breaker {
  bool open = false;
  std::string reason;
  // While open: when it will close, unless pressure spreads again.
  absl::Time closes_at = absl::InfiniteFuture();
  // While open: when agents will stop obeying it, by the wall clock.
  absl::Time until = absl::InfinitePast();
};

Breaker NextBreaker(Breaker breaker, const Fleet& fleet, const BreakerConfig& config,
                    absl::Time now);

// Moves `until` on once half of its time has gone.
Breaker Renew(Breaker breaker, const BreakerConfig& config, absl::Time wall);

}  // namespace spillway::cluster
