// The smallest mark at which each contender stops every leak of 500 MiB/s before the kernel acts.
// usage: test_bench_margin [RACES]
#include "sdk/status_macros.h"
#include "test/bench/race/race.h"
#include "test/bench/support/lab_main.h"
#include "test/bench/support/ladder.h"

namespace spillway::bench {
namespace {

absl::StatusOr<Rung> TryMark(const Contender& contender, Bytes mark, int races) {
  SPILLWAY_RETURN_IF_ERROR(contender.Enter(mark));
  Rung rung;
  while (rung.won < races) {
    const Bytes start = std::max(Bytes(), e2e::PodsHeadroom() - mark - MiB(400));
    SPILLWAY_ASSIGN_OR_RETURN(const auto leakers,
                              StartPods(HogOf("leaker", static_cast<int>(InMiB(start)), 500)));
    SPILLWAY_ASSIGN_OR_RETURN(const Race race, RunRace(contender, mark, leakers));
    SPILLWAY_RETURN_IF_ERROR(AwaitEnded(leakers));
    rung.mib_per_second.push_back(race.mib_per_second);
    rung.least_headroom_mib.push_back(InMiB(race.least_headroom));
    if (race.lost) break;
    ++rung.won;
  }
  return rung;
}

absl::Status Run(int races) {
  SPILLWAY_RETURN_IF_ERROR(e2e::Install());
  const std::pair<Contender, std::vector<int>> ladders[] = {
      {kSpillway, {8, 16, 24, 32, 48, 64, 96, 128}},
      {kKubeletNotified, {900, 1050, 1200, 1400, 1800}},
      {kKubelet, {1800}}};
  for (const auto& ladder : ladders) {
    SPILLWAY_RETURN_IF_ERROR(Climb(ladder.first.name, ladder.second, races, [&](int mib) {
      return TryMark(ladder.first, MiB(mib), races);
    }));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  using namespace spillway::bench;
  return LabMain(argc, argv, {}, [&] { return Run(CountArgument(argc, argv, 20)); });
}
