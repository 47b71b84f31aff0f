// The table in docs/headroom.md, row by row: a pod takes one class of memory, and the memory plugin
// reads every scope before and after.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <csignal>
#include <filesystem>

#include "plugins/memory_pressure/surveyor.h"
#include "sdk/file.h"
#include "sdk/loop.h"
#include "test/hog/sandbox.h"

namespace spillway::test {
namespace {

constexpr int kTakenMiB = 40;
constexpr char kWatermark[] = "/proc/sys/vm/min_free_kbytes";

class MemoryClasses : public testing::Test, private sdk::Host {
 protected:
  MemoryClasses() {
    // MemAvailable leaves out half of the cache, up to the watermarks, and a guest has little.
    EXPECT_OK(WriteExistingFile(kWatermark, "2048"));
    // A limit that is never reached makes the pods a scope, and so does a confinement.
    box.Limit("", MiB(800));
    auto pod = std::make_shared<Pod>();
    pod->mutable_metadata()->set_uid("pod");
    view_.roster = std::make_shared<sdk::Roster>(
        sdk::Roster{.synced = true,
                    .pods = {{.pod = pod, .cgroup = box.AddCgroup("pod"), .confined_to = {0b11}}},
                    .pods_root = box.root()});
    Settle();
  }
  ~MemoryClasses() override {
    std::filesystem::remove(file_);
    EXPECT_OK(WriteExistingFile(kWatermark, watermark_));
  }

  // In MiB: what each scope has left, and what the pod uses, negated so that all fall together.
  std::map<std::string, double> Figures() {
    // The zones are read again after ten seconds.
    skipped_ += absl::Seconds(10);
    surveyor_.SurveyInFull();
    const memory::Survey& survey = *surveyor_.latest();
    std::map<std::string, double> figures = {{"usage", -survey.pods.begin()->second.usage.real()}};
    for (const auto& [name, scope] : survey.scopes) figures[name] = scope.left.real();
    for (auto& [name, figure] : figures) figure /= MiB(1).real();
    return figures;
  }

  // Counts are kept for each CPU, and summed about once a second.
  static void Settle() { absl::SleepFor(absl::Milliseconds(1200)); }

  void ExpectFall(const std::function<void()>& action, std::map<std::string, double> falls) {
    const auto before = Figures();
    ASSERT_EQ(before.size(), 4);
    action();
    Settle();
    for (const auto& [name, after] : Figures()) {
      EXPECT_NEAR(before.at(name) - after, falls[name], kTakenMiB * 0.4) << name;
    }
  }

  // The actor is a static program, and its path begins at once.
  std::function<void()> Take(const std::string& memory) {
    EXPECT_EQ(RunProgram({"truncate", "-s", "4G", file_}).code, 0);
    Process& actor = box.Run("pod", {BuiltProgram("scene_actor"), memory, "0", "obey", file_,
                                     absl::StrCat("0:", kTakenMiB)});
    const auto says = [&actor](const char* word) {
      return Eventually([&] { return absl::StrContains(actor.Output(), word); }, absl::Minutes(2));
    };
    EXPECT_TRUE(says("ready"));
    return [&actor, says] {
      actor.Signal(SIGUSR1);
      EXPECT_TRUE(says("done"));
    };
  }

  static std::map<std::string, double> Everywhere() {
    return {{"usage", kTakenMiB}, {"node", kTakenMiB}, {"pods", kTakenMiB}, {"numa0,1", kTakenMiB}};
  }
  bool v2() { return box.source().mounts().v2; }

  Sandbox box{std::nullopt};

 private:
  absl::Time Now() override { return SteadyNow() + skipped_; }
  const sdk::NodeView& View() override { return view_; }
  kernel::Source& Kernel() override { return box.source(); }
  Metrics& GetMetrics() override { std::abort(); }
  void Wake() override {}

  const std::string file_ = absl::StrCat(std::getenv("DISK"), "/file");
  const std::string watermark_ = ReadFile(kWatermark).value_or("");
  sdk::NodeView view_;
  absl::Duration skipped_;
  memory::Surveyor surveyor_{*this};
};

class HeldMemory : public MemoryClasses, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Each, HeldMemory,
                         testing::Values("anon", "shared", "locked", "pipes", "sockets",
                                         "page-tables"));
TEST_P(HeldMemory, IsUsageAndNoHeadroom) { ExpectFall(Take(GetParam()), Everywhere()); }

class DroppableMemory : public HeldMemory {};
INSTANTIATE_TEST_SUITE_P(Each, DroppableMemory,
                         testing::Values("cache", "dirty", "mapped", "lazily-freed", "dentries"));
TEST_P(DroppableMemory, IsHeadroomAndNoUsage) { ExpectFall(Take(GetParam()), {}); }

TEST_F(MemoryClasses, TcpBuffersAreNoHeadroomButOnlyV2ChargesThemToAPod) {
  auto falls = Everywhere();
  if (!v2()) falls["usage"] = falls["pods"] = 0;
  ExpectFall(Take("tcp"), falls);
}

TEST_F(MemoryClasses, CacheIsUsageUnderMemoryMinAndHeadroomUnderMemoryLow) {
  // v1 has neither file.
  const auto protect = [&](const char* file) {
    for (const char* cgroup : {"/", "/pod/"}) {
      const std::string path = box.source().mounts().memory + box.root() + cgroup + file;
      EXPECT_EQ(WriteExistingFile(path, "100M").ok(), v2());
    }
  };
  protect("memory.low");
  ExpectFall(Take("cache"), {});
  ExpectFall([&] { protect("memory.min"); }, v2() ? Everywhere() : std::map<std::string, double>());
}

TEST_F(MemoryClasses, SwapIsHeadroomForWhatMayGoThereAndZswapsPoolIsNot) {
  const std::string swap = absl::StrCat(std::getenv("DISK"), "/swap");
  const std::string pods = box.source().mounts().memory + box.root();
  const auto shell = [&](const std::string& script) {
    const Outcome outcome = RunProgram({"sh", "-c", "PATH=$PATH:/sbin; " + script, swap, pods});
    EXPECT_EQ(outcome.code, 0) << outcome.output;
  };
  const absl::Cleanup restore = [&] {
    shell("swapoff $0; rm $0; echo 0 >/sys/module/zswap/parameters/enabled");
  };
  // The older kernel, which has v1, packs at most two pages into one.
  const double pool = v2() ? 0 : kTakenMiB / 2.0;
  Take("anon")();
  ExpectFall([&] { shell("fallocate -l 100M $0 && mkswap $0 && swapon $0"); }, {});
  ExpectFall(
      [&] {
        shell(v2() ? "echo max >$1/memory.swap.max"
                   : "echo 60 | tee $1/memory.swappiness $1/pod/memory.swappiness");
      },
      {{"node", -kTakenMiB}, {"pods", -kTakenMiB}, {"numa0,1", -kTakenMiB}});
  ExpectFall(
      [&] {
        shell("echo 1 >/sys/module/zswap/parameters/enabled");
        shell(v2() ? "echo 36M >$1/pod/memory.reclaim" : "echo 1 >$1/pod/memory.force_empty");
        shell("grep -E '^Zswapped: +[0-9]{5}' /proc/meminfo");
      },
      {{"node", pool}, {"numa0,1", pool}});
}

TEST_F(MemoryClasses, HugePagesLeaveTheNodeAndAreNoPodsUsage) {
  const auto reserve = [](int mib) {
    EXPECT_OK(WriteExistingFile("/proc/sys/vm/nr_hugepages", absl::StrCat(mib / 2)));
  };
  const absl::Cleanup release = [&] { reserve(0); };
  ExpectFall([&] { reserve(kTakenMiB); }, {{"node", kTakenMiB}, {"numa0,1", kTakenMiB}});
}

}  // namespace
}  // namespace spillway::test
