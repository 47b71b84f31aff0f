#include "agent/cluster/breaker.h"

#include <absl/strings/str_cat.h>

#include <set>

namespace spillway::cluster {

void BreakerConfig::Describe(Fields& fields) {
  fields.Bool("enabled", &enabled, "Whether the breaker may open.");
  fields.Int("percent", &percent, "It opens when this share of the nodes is under pressure.", 1,
             100);
  fields.Int("minNodes", &min_nodes, "It never opens for fewer nodes than this.", 1);
  fields.Duration("closeAfter", &close_after, "It closes after this long below those marks.");
  fields.Duration("expireAfter", &expire_after,
                  "Agents obey an open breaker for this long after the leader last renewed it.",
                  absl::Seconds(4), absl::Minutes(10));
}

Fleet CountFleet(const std::vector<NodeReport>& reports) {
  Fleet fleet = {.nodes = static_cast<int>(reports.size())};
  std::set<std::string> causes;
  for (const auto& [level, cause] : reports) {
    if (level != "soft" && level != "hard" && level != "critical") continue;
    fleet.under_pressure += cause.empty() || causes.insert(cause).second;
  }
  return fleet;
}

Breaker NextBreaker(Breaker breaker, const Fleet& fleet, const BreakerConfig& config,
                    absl::Time now) {
  if (!config.enabled) return {};
  if (fleet.under_pressure >= config.min_nodes &&
      fleet.under_pressure * 100 >= fleet.nodes * config.percent) {
    // The reason keeps its first figures, because each change of it is a write for every node.
    if (breaker.open) return {.open = true, .reason = breaker.reason, .until = breaker.until};
    return {true, absl::StrCat(fleet.under_pressure, " of ", fleet.nodes,
                               " nodes were under memory pressure at once")};
  }
  breaker.closes_at = std::min(breaker.closes_at, now + config.close_after);
  return breaker.open && now < breaker.closes_at ? breaker : Breaker{};
}

Breaker Renew(Breaker breaker, const BreakerConfig& config, absl::Time wall) {
  const absl::Duration left = breaker.until - wall;
  // More than the whole is left if the clock was set back, or the config shortened.
  if (breaker.open && (left <= config.expire_after / 2 || left > config.expire_after)) {
    breaker.until = wall + config.expire_after;
  }
  return breaker;
}

}  // namespace spillway::cluster
