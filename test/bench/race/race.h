// One leak, timed from the kernel's side by a watcher that knows nothing of the contender.
#pragma once

#include <utility>
#include <vector>

#include "test/bench/race/field.h"
#include "test/bench/support/results.h"

namespace spillway::bench {

// Times run from the last reading above the mark, so a late reading flatters nobody.
struct Race {
  // Until the first leaker has SIGKILL pending, and until it has exited.
  double signal_ms = 0;
  double freed_ms = 0;
  // Over the last tenth of a second before the crossing, or the whole leak if that is shorter.
  double mib_per_second = 0;
  // Page cache when the leak began.
  double cache_mib = 0;
  Bytes least_headroom;
  // The kernel had to act.
  bool lost = false;
  // Seconds and MiB of headroom, every 10 ms.
  std::vector<std::pair<double, double>> trace;
};

// What the pods hold that the kernel could drop.
Bytes PodsCache();

// Starts the leakers together at a random moment, and returns when all have exited.
absl::StatusOr<Race> RunRace(const Contender& contender, Bytes mark,
                             const std::vector<e2e::Container>& leakers, bool huge_pages = false);

std::vector<double> Column(const std::vector<Race>& races, double Race::*figure);
// Adds the count, the losses and the spreads to `row`.
Row Summary(Row row, const std::vector<Race>& races);

}  // namespace spillway::bench
