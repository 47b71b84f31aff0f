#include "agent/cluster/breaker.h"

#include <absl/strings/str_cat.h>

namespace spillway::cluster {

void BreakerConfig::Describe(Fields& fields) {
  fields.Bool("enabled", &enabled, "Whether the breaker may open.");
  fields.Int("percent", &percent, "It opens when this share of the nodes is under pressure.", 1,
             100);
  fields.Int("minNodes", &min_nodes, "It never opens for fewer nodes than this.", 1);
  fields.Duration("closeAfter", &close_after, "It closes after this long below those marks.");
}

Breaker NextBreaker(Breaker breaker, const Fleet& fleet, const BreakerConfig& config,
                    absl::Time now) {
  if (!config.enabled) return {};
  if (fleet.under_pressure >= config.min_nodes &&
      fleet.under_pressure * 100 >= fleet.nodes * config.percent) {
    // The reason keeps its first figures, because each change of it is a write for every node.
    if (breaker.open) return {true, breaker.reason};
    return {true, absl::StrCat(fleet.under_pressure, " of ", fleet.nodes,
                               " nodes were under memory pressure at once")};
  }
  breaker.closes_at = std::min(breaker.closes_at, now + config.close_after);
  return breaker.open && now < breaker.closes_at ? breaker : Breaker{};
}

}  // namespace spillway::cluster
