// The first scenes again, each filling a whole guest on cgroup v2: Spillway beside earlyoom.
// usage: test_bench_scenes_guest [LAST_SEED [FIRST_SEED [spillway|earlyoom]]]
#include "test/bench/scenes/score_row.h"
#include "test/hog/sandbox.h"

namespace spillway::bench {
namespace {

using scenes::Contender;

// About what each contender takes for itself, which is no part of a scene's size.
constexpr Bytes kAgent = MiB(48), kEarlyoom = MiB(4);

// Takes all that the guest has beyond `left`, and holds it until destroyed.
class Ballast {
 public:
  explicit Ballast(Bytes left) {
    const auto source = kernel::OpenLive().value();
    kernel::Reader reader(*source);
    while (reader.ReadZones().ok() && reader.NodeHeadroom()->left + reader.PerCpuFree(1) > left) {
      blocks_.emplace_back(MiB(2).count(), 1);
    }
  }

 private:
  std::vector<std::vector<char>> blocks_;
};

absl::Status InGuest(int first, int last, const std::string& only) {
  SPILLWAY_RETURN_IF_ERROR(WriteExistingFile("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
  // The player is no pod. Its children set their own scores.
  SPILLWAY_RETURN_IF_ERROR(WriteExistingFile("/proc/self/oom_score_adj", "-1000"));
  for (const Contender contender : {Contender::kSpillway, Contender::kEarlyoom}) {
    const bool spillway = contender == Contender::kSpillway;
    if (only == (spillway ? "earlyoom" : "spillway")) continue;
    scenes::Score all;
    for (int seed = first; seed <= last; ++seed) {
      const scenes::Scene scene = scenes::MakeScene(seed);
      const Ballast ballast(MiB(scene.node_mib) + (spillway ? kAgent : kEarlyoom));
      SPILLWAY_ASSIGN_OR_RETURN(
          const scenes::Score score,
          PlayAndScore(scene, contender, {.whole_machine = true, .folder = std::getenv("DISK")}));
      all.Add(score);
    }
    Record("scenes", RowOf(spillway ? "Spillway" : "earlyoom", "all", all));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  using namespace spillway;
  if (argc == 5 && std::string(argv[1]) == "--in-guest") {
    return bench::ExitCode(bench::InGuest(std::atoi(argv[3]), std::atoi(argv[2]), argv[4]));
  }
  const test::TempDir dir;
  const test::Outcome made = test::RunProgram(
      {"sh", "-c", "mkdir -p \"$1\" && PATH=$PATH:/sbin mkfs.ext4 -q -b 4096 \"$0\" 32M",
       dir / "disk", bench::ResultsFolder()});
  if (made.code != 0) return test::Skip(made.output);
  return test::RunInGuest({"--numa", "1", "--mem", "1300", "--disk", dir / "disk", "--share",
                           bench::ResultsFolder(), "--timeout", "5400"},
                          {"--in-guest", argc > 1 ? argv[1] : "20", argc > 2 ? argv[2] : "1",
                           argc > 3 ? argv[3] : "both"});
}
