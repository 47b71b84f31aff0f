// From a leak crossing the mark to its memory being free: Spillway, kubelet in both of its modes,
// and the floor, a bare SIGKILL sent at the crossing. Then what the agent and kubelet cost when
// idle. usage: test_bench_eviction [RUNS]
#include <absl/random/random.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "sdk/loop.h"
#include "sdk/status_macros.h"
#include "test/e2e/leak/leak.h"
#include "test/e2e/support/lab.h"
#include "test/hog/sandbox.h"

namespace spillway::e2e {
namespace {

constexpr Bytes kMark = MiB(300);

struct Contender {
  const char* name;
  bool spillway = false;
  bool sigkill = false;
  Environment kubelet;
  // The leak starts at a random phase of the contender's loop.
  absl::Duration loop = absl::Seconds(1);
};

struct Race {
  double freed_ms = 0;
  Bytes least_headroom = kMark;
  bool oom = false;
};

absl::StatusOr<Race> RunRace(const Contender& contender, int rate) {
  static int count = 0;
  // With a request it is not BestEffort, which kubelet would turn away after an eviction.
  SPILLWAY_ASSIGN_OR_RETURN(
      const Container leaker,
      StartHogLeaving(kMark + MiB(rate * 3 / 2), {.name = absl::StrCat("leak-", ++count),
                                                  .mib_per_second = rate,
                                                  .request = "1Mi",
                                                  .spec = "restartPolicy: Never"}));
  absl::SleepFor(absl::Seconds(1) + contender.loop * absl::Uniform(absl::BitGen(), 0.0, 1.0));
  const int64_t oom_kills = test::OomKills();
  leaker.Signal(SIGUSR1);
  Race race;
  // The crossing is dated from the last reading above the mark, so a late reading flatters nobody.
  absl::Time above = SteadyNow();
  while (!leaker.AwaitExit(absl::Milliseconds(1))) {
    const absl::Time now = SteadyNow();
    race.least_headroom = std::min(race.least_headroom, PodsHeadroom());
    if (race.least_headroom == kMark) {
      above = now;
    } else if (contender.sigkill) {
      leaker.Signal(SIGKILL);
    }
  }
  race.freed_ms = absl::ToDoubleMilliseconds(SteadyNow() - above);
  race.oom = test::OomKills() > oom_kills;
  SPILLWAY_RETURN_IF_ERROR(RemovePods("default"));
  return race;
}

absl::Status RunContender(const Contender& contender, int runs, std::map<int, double>& floor_ms) {
  SPILLWAY_RETURN_IF_ERROR(SetHostConfig(contender.spillway ? "{}" : "eviction: {plugins: []}"));
  if (!contender.kubelet.empty() && Lab({"restart-kubelet"}, contender.kubelet).code != 0) {
    return absl::InternalError("kubelet did not restart");
  }
  for (const int rate : {100, 500}) {
    std::vector<double> times;
    Bytes least = kMark;
    int lost = 0;
    for (int run = 0; run < runs; ++run) {
      SPILLWAY_ASSIGN_OR_RETURN(const Race race, RunRace(contender, rate));
      times.push_back(race.freed_ms);
      least = std::min(least, race.least_headroom);
      lost += race.oom;
    }
    std::sort(times.begin(), times.end());
    const double median = times[times.size() / 2];
    floor_ms.emplace(rate, median);
    absl::PrintF("%-28s %5d %7.0f %6.0f %6.0f %8.2f %9s %6d/%d\n", contender.name, rate, median,
                 times.front(), times.back(), median / floor_ms[rate], FormatBytes(least), lost,
                 runs);
    std::fflush(stdout);
  }
  return absl::OkStatus();
}

double CpuSeconds(int pid) {
  const std::string stat = ReadFile(absl::StrCat("/proc/", pid, "/stat")).value();
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(stat.rfind(')') + 2), ' ');
  return (std::stod(fields[11]) + std::stod(fields[12])) /
         static_cast<double>(sysconf(_SC_CLK_TCK));
}

void MeasureIdle() {
  const std::pair<const char*, int> processes[] = {
      {"Spillway's agent", Container(AgentPod("node1")).pid()},
      {"kubelet", std::stoi(ReadFile("/run/kubelet.pid").value())}};
  const double before[] = {CpuSeconds(processes[0].second), CpuSeconds(processes[1].second)};
  constexpr int kSeconds = 30;
  absl::SleepFor(absl::Seconds(kSeconds));
  absl::PrintF("%-28s %9s %9s %7s\n", "idle", "resident", "anonymous", "CPU");
  for (int i = 0; i < 2; ++i) {
    std::optional<int64_t> resident, anonymous;
    kernel::ParseKeyed(ReadFile(absl::StrCat("/proc/", processes[i].second, "/status")).value(),
                       {{"VmRSS", &resident}, {"RssAnon", &anonymous}})
        .IgnoreError();
    absl::PrintF("%-28s %9s %9s %6.2f%%\n", processes[i].first,
                 FormatBytes(Bytes(resident.value())), FormatBytes(Bytes(anonymous.value())),
                 100 * (CpuSeconds(processes[i].second) - before[i]) / kSeconds);
  }
}

absl::Status Run(int runs) {
  if (!InLab()) return absl::FailedPreconditionError("needs the lab's own node");
  SPILLWAY_RETURN_IF_ERROR(Install("eviction: {memory: {hard: 300Mi}}"));
  SPILLWAY_RETURN_IF_ERROR(CreateNamespace("neighbours"));
  SPILLWAY_ASSIGN_OR_RETURN(
      const PodPtr pod,
      StartHog({.name = "bystander", .ns = "neighbours", .start_mib = 100, .request = "128Mi"}));
  const Container bystander(pod);
  MeasureIdle();

  const Contender contenders[] = {
      {.name = "bare SIGKILL (the floor)", .sigkill = true},
      {.name = "Spillway", .spillway = true},
      {.name = "kubelet", .kubelet = {{"LAB_EVICTION_HARD", "300Mi"}}, .loop = absl::Seconds(10)},
      {.name = "kubelet, memcg notification",
       .kubelet = {{"LAB_EVICTION_HARD", "300Mi"}, {"LAB_MEMCG_NOTIFY", "true"}}}};
  absl::PrintF("\n%-28s %5s %7s %6s %6s %8s %9s %8s\n", "crossing to freed, ms", "MiB/s", "median",
               "least", "most", "to floor", "left", "OOM");
  std::map<int, double> floor_ms;
  for (const Contender& contender : contenders)
    SPILLWAY_RETURN_IF_ERROR(RunContender(contender, runs, floor_ms));
  absl::PrintF("The bystander is %s. Load average: %s", bystander.AwaitExit({}) ? "dead" : "alive",
               ReadFile("/proc/loadavg").value_or(""));
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::e2e

int main(int argc, char** argv) {
  return spillway::e2e::RunWithCluster(argc, argv, {}, [&] {
    const absl::Status status = spillway::e2e::Run(argc > 1 ? std::max(1, std::atoi(argv[1])) : 5);
    if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
    return status.ok() ? 0 : 1;
  });
}
