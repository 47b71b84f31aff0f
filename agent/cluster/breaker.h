// The fleet breaker's rule. Pressure on many nodes at once is more likely a bad config or a full
// cluster than many leaks, and evicting would only move it about.
#pragma once

#include <absl/time/time.h>

#include <string>

#include "sdk/fields.h"

namespace spillway::cluster {

struct BreakerConfig {
  bool enabled = true;
  int percent = 20;
  int min_nodes = 5;
  absl::Duration close_after = absl::Minutes(1);

  void Describe(Fields& fields);
};

struct Fleet {
  int nodes = 0;
  int under_pressure = 0;
};

struct Breaker {
  bool open = false;
  std::string reason;
  // While open: when it will close, unless pressure spreads again.
  absl::Time closes_at = absl::InfiniteFuture();
};

Breaker NextBreaker(Breaker breaker, const Fleet& fleet, const BreakerConfig& config,
                    absl::Time now);

}  // namespace spillway::cluster
