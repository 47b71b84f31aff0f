// The smallest mark that stops every node-wide leak in a guest on cgroup v2: the standalone agent
// beside earlyoom. usage: test_bench_margin_guest [RACES]
#include <absl/random/random.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <csignal>
#include <filesystem>

#include "sdk/file.h"
#include "sdk/loop.h"
#include "sdk/status_macros.h"
#include "test/bench/support/ladder.h"
#include "test/bench/support/results.h"
#include "test/hog/sandbox.h"

namespace spillway::bench {
namespace {

using test::Process;
using test::Sandbox;

// Returns the leak's rate, over all of its fall but the first 50 MiB.
double Leak(Sandbox& box, Process& leaker) {
  kernel::Reader reader(box.source());
  absl::SleepFor(absl::Seconds(absl::Uniform(absl::BitGen(), 1.0, 2.0)));
  const Bytes start = reader.NodeHeadroom()->left;
  std::pair<absl::Time, Bytes> first = {SteadyNow(), start}, lowest = first;
  for (leaker.Signal(SIGUSR1); leaker.Running(); absl::SleepFor(absl::Milliseconds(20))) {
    const std::pair now(SteadyNow(), reader.NodeHeadroom()->left);
    if (start - now.second < MiB(50)) first = now;
    if (now.second < lowest.second) lowest = now;
  }
  return InMiB(first.second - lowest.second) / absl::ToDoubleSeconds(lowest.first - first.first);
}

absl::StatusOr<Rung> TryMark(bool spillway, const std::string& hog, int mib, int races) {
  Sandbox box(std::nullopt);
  std::vector<Process*> leakers;
  for (int i = 0; i < races; ++i) {
    const std::string name = absl::StrCat("leaker", i);
    box.AddPod(name, MiB(8));
    leakers.push_back(&box.Run(name, {hog, "0", "500", "huge"}));
  }
  for (Process* leaker : leakers) {
    if (!test::Eventually([&] { return absl::StrContains(leaker->Output(), "ready"); })) {
      return absl::InternalError(leaker->Output());
    }
  }
  std::optional<Process> earlyoom;
  if (spillway) {
    box.Configure(absl::StrCat("memory: {hard: ", mib, "Mi}"));
    box.StartAgent();
  } else {
    // Both of its marks are the same, so that it sends SIGKILL at once; and it gets its priority.
    earlyoom.emplace(std::vector<std::string>{"earlyoom", "-p", "-r", "0", "-s", "100,100", "-M",
                                              absl::StrCat(mib << 10, ",", mib << 10)});
    if (!test::Eventually([&] { return absl::StrContains(earlyoom->Output(), "SIGKILL when"); })) {
      return absl::InternalError("earlyoom did not start: " + earlyoom->Output());
    }
  }
  Rung rung;
  for (Process* leaker : leakers) {
    const int64_t kills = test::OomKills();
    if (!leaker->Running()) return absl::InternalError("a leaker was killed before its race");
    rung.mib_per_second.push_back(Leak(box, *leaker));
    if (test::OomKills() > kills) break;
    ++rung.won;
  }
  return rung;
}

absl::Status InGuest(const std::string& hog, int races) {
  SPILLWAY_RETURN_IF_ERROR(WriteExistingFile("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
  for (const bool spillway : {true, false}) {
    SPILLWAY_RETURN_IF_ERROR(Climb(spillway ? "Spillway" : "earlyoom",
                                   {4, 8, 16, 24, 32, 48, 64, 96, 128, 192}, races,
                                   [&](int mib) { return TryMark(spillway, hog, mib, races); }));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  using namespace spillway;
  if (argc == 4 && std::string(argv[1]) == "--hog") {
    return bench::ExitCode(bench::InGuest(argv[2], std::atoi(argv[3])));
  }
  const test::TempDir dir;
  std::filesystem::create_directories(bench::ResultsFolder());
  return test::RunInGuest({"--share", bench::ResultsFolder(), "--timeout", "1800"},
                          {"--hog", test::BuildHog(dir), argc > 1 ? argv[1] : "20"});
}
