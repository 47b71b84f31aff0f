// The search for the smallest mark that wins every race.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <vector>

namespace spillway::bench {

struct Rung {
  // Up to the first loss.
  int won = 0;
  std::vector<double> mib_per_second;
  std::vector<double> least_headroom_mib;
};

// Climbs until `try_mark` wins all its races, and records each rung and the outcome.
absl::Status Climb(const std::string& contender, const std::vector<int>& marks_mib, int races,
                   const std::function<absl::StatusOr<Rung>(int mib)>& try_mark);

}  // namespace spillway::bench
