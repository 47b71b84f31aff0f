// From a leak crossing the mark to its memory being free: Spillway, kubelet in both of its modes,
// and the floor, a bare SIGKILL sent at the crossing. usage: test_bench_eviction [RACES]
#include <absl/algorithm/container.h>

#include <nlohmann/json.hpp>

#include "sdk/status_macros.h"
#include "test/bench/race/race.h"
#include "test/bench/support/lab_main.h"

namespace spillway::bench {
namespace {

constexpr Bytes kMark = MiB(300);

// The leaker starts a second and a half above the mark, so it ends as large at either rate.
absl::Status AddRaces(const Contender& contender, int rate, int count, std::vector<Race>& races) {
  SPILLWAY_RETURN_IF_ERROR(contender.Enter(kMark));
  for (int i = 0; i < count; ++i) {
    const Bytes start = e2e::PodsHeadroom() - kMark - MiB(rate * 3 / 2);
    SPILLWAY_ASSIGN_OR_RETURN(const auto leakers,
                              StartPods(HogOf("leaker", static_cast<int>(InMiB(start)), rate)));
    SPILLWAY_ASSIGN_OR_RETURN(races.emplace_back(), RunRace(contender, kMark, leakers));
    SPILLWAY_RETURN_IF_ERROR(AwaitEnded(leakers));
  }
  return absl::OkStatus();
}

void Report(const Contender& contender, int rate, std::vector<Race> races,
            const std::vector<Race>& floor) {
  Row row = Summary({{"contender", contender.name}, {"mibPerSecond", rate}}, races);
  row["freedOverFloor"] = Rounded(Quantile(Column(races, &Race::freed_ms), 0.5) /
                                  Quantile(Column(floor, &Race::freed_ms), 0.5));
  absl::c_sort(races, [](const Race& a, const Race& b) { return a.freed_ms < b.freed_ms; });
  const Race& median = races[(races.size() - 1) / 2];
  row["medianLost"] = median.lost;
  row["medianTrace"] = median.trace;
  Record("freed", row);
}

absl::Status Run(int count) {
  SPILLWAY_RETURN_IF_ERROR(e2e::Install());
  Bystanders bystanders;
  SPILLWAY_RETURN_IF_ERROR(bystanders.Start(MiB(50)));
  std::map<int, std::vector<Race>> floors;
  for (const int rate : {100, 500}) {
    // Turn about, so that the machine's moods fall on both.
    std::vector<Race> ours;
    while (std::ssize(ours) < count) {
      SPILLWAY_RETURN_IF_ERROR(AddRaces(kFloor, rate, 1, floors[rate]));
      SPILLWAY_RETURN_IF_ERROR(AddRaces(kSpillway, rate, 1, ours));
    }
    Report(kFloor, rate, floors[rate], floors[rate]);
    Report(kSpillway, rate, ours, floors[rate]);
  }
  Record("bystanders", {{"after", "Spillway"}, {"harmed", bystanders.Harmed()}});
  for (const Contender& contender : {kKubelet, kKubeletNotified}) {
    for (const int rate : {100, 500}) {
      std::vector<Race> races;
      SPILLWAY_RETURN_IF_ERROR(AddRaces(contender, rate, (count + 1) / 2, races));
      Report(contender, rate, races, floors[rate]);
    }
  }
  Record("bystanders", {{"after", "kubelet"}, {"harmed", bystanders.Harmed()}});
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  using namespace spillway::bench;
  return LabMain(argc, argv, {}, [&] { return Run(CountArgument(argc, argv, 9)); });
}
