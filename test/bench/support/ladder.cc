#include "test/bench/support/ladder.h"

#include <nlohmann/json.hpp>

#include "sdk/status_macros.h"
#include "test/bench/support/results.h"

namespace spillway::bench {

absl::Status Climb(const std::string& contender, const std::vector<int>& marks_mib, int races,
                   const std::function<absl::StatusOr<Rung>(int mib)>& try_mark) {
  int lost_at = 0, won_at = 0;
  for (const int mib : marks_mib) {
    SPILLWAY_ASSIGN_OR_RETURN(const Rung rung, try_mark(mib));
    Record("rungs", {{"contender", contender},
                     {"markMiB", mib},
                     {"won", rung.won},
                     {"lost", rung.won < races ? 1 : 0},
                     {"measuredMiBPerSecond", Spread(rung.mib_per_second)},
                     {"leastHeadroomMiB", Spread(rung.least_headroom_mib)}});
    (rung.won < races ? lost_at : won_at) = mib;
    if (won_at) break;
  }
  Record("margins", {{"contender", contender},
                     {"lostAtMiB", lost_at},
                     {"wonAllAtMiB", won_at ? Row(won_at) : Row()}});
  return absl::OkStatus();
}

}  // namespace spillway::bench
