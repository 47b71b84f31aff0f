// Flat-out leaks against the default marks, on a node in various kinds of trouble.
// usage: test_bench_leaks [RACES [SCENES]]
#include <absl/strings/match.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "sdk/status_macros.h"
#include "test/bench/race/lab_main.h"
#include "test/bench/race/race.h"

namespace spillway::bench {
namespace {

// The default `hard` for the lab's 2 GiB.
constexpr Bytes kMark = MiB(150);

struct Scene {
  std::string name;
  int leakers = 1;
  // What two neighbours do throughout. Each, like each leaker, requests a third of a core.
  std::string neighbours;
  bool full_cache = false;
  bool huge_pages = false;
};

// A sparse file fills the cache all the same.
const Scene kScenes[] = {
    {.name = "plain"},
    {.name = "huge pages", .huge_pages = true},
    {.name = "full cache", .full_cache = true},
    {.name = "busy cores", .neighbours = "while :; do :; done"},
    {.name = "four leakers", .leakers = 4},
    {.name = "thrashing",
     .neighbours = "truncate -s 3G /tmp/f; while :; do dd if=/tmp/f of=/dev/null bs=256k; done",
     .full_cache = true}};

bool CacheIsFull() { return PodsCache() > e2e::PodsHeadroom() - MiB(100); }

absl::Status Play(const Scene& scene, int count) {
  Bystanders bystanders;
  SPILLWAY_RETURN_IF_ERROR(bystanders.Start());
  PodKind leaker = HogOf("leaker", 0, e2e::kFlatOut);
  if (scene.huge_pages) leaker.args.emplace_back("huge");
  if (!scene.neighbours.empty()) {
    PodKind neighbour = ShellOf("neighbour", scene.neighbours);
    neighbour.cpu = leaker.cpu = "333m";
    SPILLWAY_RETURN_IF_ERROR(bystanders.Add(neighbour, 2));
  }
  if (scene.full_cache && scene.neighbours.empty()) {
    SPILLWAY_RETURN_IF_ERROR(bystanders.Add(
        ShellOf("reader",
                "truncate -s 2G /tmp/f; trap 'dd if=/tmp/f of=/dev/null bs=256k' USR1; "
                "sleep 9999 & while :; do wait; done")));
  }
  // The node has room for only so many requests.
  Leakers leakers(leaker, scene.neighbours.empty() ? std::min(20, count * scene.leakers) : 2);
  std::vector<Race> races;
  while (std::ssize(races) < count) {
    SPILLWAY_ASSIGN_OR_RETURN(const auto runners, leakers.Take(scene.leakers));
    if (scene.full_cache) {
      if (scene.neighbours.empty()) bystanders.last().Signal(SIGUSR1);
      if (!test::Eventually(CacheIsFull))
        return absl::InternalError("the cache did not fill: " + FormatBytes(PodsCache()));
    }
    SPILLWAY_ASSIGN_OR_RETURN(races.emplace_back(), RunRace(kSpillway, kMark, runners));
    if (!scene.neighbours.empty()) SPILLWAY_RETURN_IF_ERROR(AwaitEnded(runners));
  }
  Record("leaks",
         Summary({{"scene", scene.name}, {"wrongVictims", bystanders.Harmed() + leakers.harmed()}},
                 races));
  return bystanders.Clear();
}

absl::Status Run(int count, const std::string& only) {
  // Where no one leaker is the grower, every victim counts against the limit for ten minutes.
  SPILLWAY_RETURN_IF_ERROR(e2e::Install("eviction: {memory: {victimLimit: 1000}}"));
  for (const Scene& scene : kScenes) {
    if (only.empty() || absl::StrContains(only, scene.name))
      SPILLWAY_RETURN_IF_ERROR(Play(scene, count));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  using namespace spillway::bench;
  return LabMain(argc, argv, {},
                 [&] { return Run(CountArgument(argc, argv, 20), argc > 2 ? argv[2] : ""); });
}
