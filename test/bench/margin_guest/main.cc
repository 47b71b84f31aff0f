// The smallest mark that stops every node-wide leak in a guest on cgroup v2: the standalone agent
// beside earlyoom. usage: test_bench_margin_guest [RACES]
#include <absl/random/random.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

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

constexpr char kSpillway[] = "Spillway", kEarlyoom[] = "earlyoom";
constexpr int kRoomyMiB = 200;

// Adds the leak's rate, over all of its fall but the first 50 MiB, and its least headroom.
void Leak(Sandbox& box, Process& leaker, Rung& rung) {
  kernel::Reader reader(box.source());
  absl::SleepFor(absl::Seconds(absl::Uniform(absl::BitGen(), 1.0, 2.0)));
  const Bytes start = reader.NodeHeadroom()->left;
  std::pair<absl::Time, Bytes> first = {SteadyNow(), start}, lowest = first;
  for (leaker.Signal(SIGUSR1); leaker.Running(); absl::SleepFor(absl::Milliseconds(10))) {
    const Bytes left = reader.NodeHeadroom()->left;
    if (left >= lowest.second) continue;
    lowest = {SteadyNow(), left};
    if (start - left < MiB(50)) first = lowest;
  }
  rung.mib_per_second.push_back(InMiB(first.second - lowest.second) /
                                absl::ToDoubleSeconds(lowest.first - first.first));
  rung.least_headroom_mib.push_back(InMiB(lowest.second));
}

absl::StatusOr<Rung> TryMark(const std::string& contender, const std::string& hog, int mib,
                             int races) {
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
  if (contender == kSpillway) {
    box.Configure(absl::StrCat("memory: {hard: ", mib, "Mi}"));
    box.StartAgent();
  } else if (contender == kEarlyoom) {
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
    Leak(box, *leaker, rung);
    if (test::OomKills() > kills) break;
    ++rung.won;
  }
  return rung;
}

absl::Status InGuest(const std::string& hog, int races) {
  SPILLWAY_RETURN_IF_ERROR(WriteExistingFile("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
  // With nobody on guard the race must be lost, or a win would mean nothing.
  SPILLWAY_RETURN_IF_ERROR(
      Climb("nobody", {1}, 1, [&](int mib) { return TryMark("", hog, mib, 1); }));
  for (const char* contender : {kSpillway, kEarlyoom}) {
    const auto try_mark = [&](int mib) { return TryMark(contender, hog, mib, races); };
    SPILLWAY_RETURN_IF_ERROR(
        Climb(contender, {4, 8, 16, 24, 32, 48, 64, 96, 128}, races, try_mark));
    // Far from the kernel's reserves, which would slow the leak.
    SPILLWAY_ASSIGN_OR_RETURN(const Rung roomy, try_mark(kRoomyMiB));
    Record("overshoot", {{"contender", contender},
                         {"markMiB", kRoomyMiB},
                         {"leastHeadroomMiB", Spread(roomy.least_headroom_mib)}});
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
