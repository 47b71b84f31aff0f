#include "test/scenes/real/player.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "sdk/loop.h"
#include "test/hog/sandbox.h"

namespace spillway::scenes {
namespace {

using test::Process;

std::vector<std::string> CommandOf(const Actor& actor, int node_mib, const std::string& file) {
  std::vector<std::string> argv = {"choom", "-n", absl::StrCat(actor.OomScoreAdjustment(node_mib)),
                                   "--"};
  if (actor.memory == "node") {
    argv.insert(argv.end(), {"node", "--max-old-space-size=64", "--max-semi-space-size=4",
                             "test/scenes/actor/garbage.js"});
    return argv;
  }
  argv.insert(argv.end(),
              {test::BuiltProgram("scene_actor"), actor.memory, absl::StrCat(actor.base),
               actor.obeys_sigterm ? "obey" : "ignore", file});
  for (const Point& point : actor.path) {
    argv.push_back(absl::StrFormat("%.3f:%.1f", point.time, point.mib));
  }
  return argv;
}

bool AllLeakersHaveEnded(const Scene& scene, const std::vector<Process*>& processes) {
  bool any = false;
  for (size_t i = 0; i < processes.size(); ++i) {
    if (scene.actors[i].leaks && processes[i]->Running()) return false;
    any |= scene.actors[i].leaks;
  }
  return any;
}

}  // namespace

absl::StatusOr<std::vector<Fate>> PlayReal(const Scene& scene, Contender contender,
                                           const Stage& stage, std::string& story) {
  std::vector<std::string> files;
  const absl::Cleanup remove = [&] {
    for (const std::string& file : files) unlink(file.c_str());
  };
  test::Sandbox box(stage.whole_machine ? std::nullopt : std::optional(MiB(scene.node_mib)));
  std::vector<Process*> processes;
  for (const Actor& actor : scene.actors) {
    // Each has its own, since a file's cache is charged to whoever read it first.
    files.push_back(absl::StrCat(
        stage.folder, "/", std::filesystem::path(box.root()).filename().string(), actor.name));
    std::ofstream(files.back()).close();
    std::filesystem::resize_file(files.back(), GiB(4).count());
    box.AddPod(actor.name, MiB(actor.request), {actor.priority, actor.owner_kind, actor.owner});
    processes.push_back(&box.Run(actor.name, CommandOf(actor, scene.node_mib, files.back())));
  }
  for (Process* process : processes) {
    const auto ready = [&] { return absl::StrContains(process->Output(), "ready"); };
    if (!test::Eventually([&] { return ready() || !process->Running(); }, absl::Minutes(5)) ||
        !ready()) {
      return absl::InternalError("an actor did not start: " + process->Output());
    }
  }
  std::vector<Process*> agents;
  std::optional<Process> earlyoom;
  if (contender == Contender::kSpillway) agents.push_back(&box.StartAgent());
  if (contender == Contender::kEarlyoom) {
    earlyoom.emplace(std::vector<std::string>{"earlyoom", "-p", "-r", "0"});
    if (!test::Eventually([&] { return absl::StrContains(earlyoom->Output(), "SIGKILL when"); })) {
      return absl::InternalError("earlyoom did not start: " + earlyoom->Output());
    }
  }

  for (size_t i = 0; i < processes.size(); ++i) {
    if (scene.actors[i].memory != "node") processes[i]->Signal(SIGUSR1);
  }
  const absl::Time start = SteadyNow();
  absl::Time end = start + absl::Seconds(scene.seconds);
  for (auto restart = scene.restarts.begin(); SteadyNow() < end;
       absl::SleepFor(absl::Milliseconds(100))) {
    // Long enough for a wrong kill that follows the right one.
    if (AllLeakersHaveEnded(scene, processes)) end = std::min(end, SteadyNow() + absl::Seconds(3));
    if (agents.empty() || restart == scene.restarts.end()) continue;
    if (SteadyNow() < start + absl::Seconds(restart->time)) continue;
    agents.back()->Signal(restart++->by_sigkill ? SIGKILL : SIGTERM);
    agents.back()->Wait();
    agents.push_back(&box.LaunchAgent());
  }

  std::vector<Fate> fates;
  for (size_t i = 0; i < processes.size(); ++i) {
    const bool sigterm = absl::StrContains(processes[i]->Output(), "term");
    fates.push_back(
        {sigterm || !processes[i]->Running(), sigterm, box.OomKillsIn(scene.actors[i].name) > 0});
    if (!processes[i]->Running() && processes[i]->Wait() == 1) {
      return absl::InternalError("an actor failed: " + processes[i]->Output());
    }
    if (fates.back().ended) {
      absl::StrAppend(&story, scene.actors[i].name,
                      fates.back().by_kernel ? " was killed by the kernel\n" : " ended\n");
    }
  }
  if (!agents.empty()) {
    if (!agents.back()->Running())
      return absl::InternalError("the agent ended: " + agents.back()->Output());
    absl::StrAppend(&story, "the scene began at ", absl::FormatTime(start), "\n");
    for (const Process* agent : agents) story += agent->Output();
  }
  return fates;
}

}  // namespace spillway::scenes
