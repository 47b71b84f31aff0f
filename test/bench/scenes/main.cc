// Mixed scenes of real processes, under Spillway and under the kernel alone, in limited cgroups.
// usage: test_bench_scenes [LAST_SEED [FIRST_SEED [spillway|kernel]]]
// The agent's log of each scene that Spillway loses goes to build/bench/scene-SEED.log.
#include <absl/strings/str_cat.h>
#include <absl/synchronization/mutex.h>

#include <atomic>
#include <future>
#include <nlohmann/json.hpp>

#include "sdk/file.h"
#include "sdk/status_macros.h"
#include "test/bench/scenes/score_row.h"
#include "test/hog/sandbox.h"

namespace spillway::bench {
namespace {

using scenes::Contender;

// Scenes mostly sleep. Each holds up to 1 GiB.
constexpr int kAtOnce = 8;

absl::Status PlayAll(int first, int last, Contender contender, const char* name) {
  std::map<std::string, scenes::Score> by_kind;
  absl::Mutex mutex;
  // On cgroup v1 the agent tells a leak of kernel memory by the whole machine's figures, which
  // another scene's leak would disturb. So one player takes all of those, in turn.
  std::vector<scenes::Scene> ordinary, of_kernel_memory;
  for (int seed = first; seed <= last; ++seed) {
    const scenes::Scene scene = scenes::MakeScene(seed);
    const bool apart = scene.HasKernelLeak() && contender == Contender::kSpillway;
    (apart ? of_kernel_memory : ordinary).push_back(scene);
  }
  const auto play = [&](const std::vector<scenes::Scene>* list,
                        std::atomic<size_t>* next) -> absl::Status {
    for (size_t i = (*next)++; i < list->size(); i = (*next)++) {
      const scenes::Scene& scene = (*list)[i];
      SPILLWAY_ASSIGN_OR_RETURN(const scenes::Score score,
                                PlayAndScore(scene, contender, {.folder = ResultsFolder()}));
      absl::MutexLock lock(&mutex);
      by_kind[scene.kind].Add(score);
    }
    return absl::OkStatus();
  };
  std::atomic<size_t> next_ordinary = 0, next_of_kernel = 0;
  std::vector<std::future<absl::Status>> players;
  players.push_back(std::async(std::launch::async, play, &of_kernel_memory, &next_of_kernel));
  while (players.size() < kAtOnce) {
    players.push_back(std::async(std::launch::async, play, &ordinary, &next_ordinary));
  }
  for (auto& player : players) SPILLWAY_RETURN_IF_ERROR(player.get());

  scenes::Score all;
  for (const auto& [kind, score] : by_kind) {
    Record("scenes", RowOf(name, kind, score));
    all.Add(score);
  }
  Record("scenes", RowOf(name, "all", all));
  return absl::OkStatus();
}

absl::Status Run(int first, int last, const std::string& only) {
  SPILLWAY_RETURN_IF_ERROR(test::Sandbox::Check());
  SPILLWAY_RETURN_IF_ERROR(MakeDirectories(ResultsFolder()));
  if (only != "kernel")
    SPILLWAY_RETURN_IF_ERROR(PlayAll(first, last, Contender::kSpillway, "Spillway"));
  return only == "spillway" ? absl::OkStatus() : PlayAll(first, last, Contender::kKernel, "kernel");
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  return spillway::bench::ExitCode(spillway::bench::Run(argc > 2 ? std::atoi(argv[2]) : 1,
                                                        argc > 1 ? std::atoi(argv[1]) : 200,
                                                        argc > 3 ? argv[3] : ""));
}
