// What stands in for the rest of Katalyst's eviction manager.

#include <filesystem>

#include "agent/eviction/actions/soft_notice.h"
#include "plugins/disk_pressure/culprit.h"
#include "plugins/disk_pressure/files.h"
#include "sdk/file.h"
#include "test/agent/eviction/running.h"

namespace spillway::eviction {
namespace {

using absl::Minutes;
using absl::Seconds;
using test::Eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kNotify[] = "katalyst.kubewharf.io/pod_soft_evict_notify";

TEST(OptionalPlugins, AreOffByDefault) {
  EXPECT_THAT(ConfigOf("{}").EnabledBuiltins(),
              ElementsAre("memory-pressure-eviction-plugin",
                          "reclaimed-resource-pressure-eviction-plugin"));
}

TEST_F(Simulation, OnlyAPodThatStaysFarOverItsRequestAndCanMoveGoesForOveruse) {
  plugin_name = "memory-overuse-eviction-plugin";
  machine.Add({"far", MiB(900), MiB(400)});
  machine.Add({"near", MiB(700), MiB(400)});
  machine.Add({"no-request", GiB(2)});
  machine.Add({.name = "cache", .anon = MiB(10), .request = MiB(100), .cache = GiB(1)});
  machine.Add({.name = "bare", .anon = GiB(1), .request = MiB(100), .owner = ""});
  machine.Add({"bursts", GiB(1), MiB(100)});
  machine.Add({"only-its-sidecar-requests", GiB(1), MiB(8)}).container_without_request = true;
  Run(
      Minutes(4), [] {}, Seconds(5));
  EXPECT_THAT(requests, IsEmpty());
  machine["bursts"].anon = MiB(50);
  Run(
      Seconds(10), [] {}, Seconds(5));
  machine["bursts"].anon = GiB(1);
  Run(
      Minutes(4), [] {}, Seconds(5));
  EXPECT_THAT(evicted, ElementsAre("far"));
  EXPECT_EQ(requests.at(0).urgency, sdk::Urgency::kSoft);
}

TEST(DiskHistory, BlamesThePodThatTookTheSpaceAndNotTheOneThatHoldsMost) {
  disk::History history;
  for (int64_t second = 0; second <= 7200; ++second) {
    const int64_t taken = std::max<int64_t>(second - 7100, 0) * 9;
    history.Add(
        {absl::FromUnixSeconds(second), 1000 - taken, {{"large", 5000}, {"filler", taken}}});
  }
  EXPECT_TRUE(history.GrowthOf("filler", 200).blamed);
  EXPECT_EQ(history.GrowthOf("filler", 200).per_second, 9);
  EXPECT_FALSE(history.GrowthOf("large", 200).blamed);
}

TEST(DiskHistory, BlamesNobodyForAnImagePullNorAtFirstSight) {
  disk::History history;
  history.Add({absl::FromUnixSeconds(0), 1000, {{"logs", 5000}}});
  EXPECT_FALSE(history.GrowthOf("logs", 200).blamed);
  history.Add({absl::FromUnixSeconds(60), 100, {{"logs", 5060}}});
  EXPECT_FALSE(history.GrowthOf("logs", 200).blamed);
}

TEST(DiskFiller, GoesOnlyIfThatEndsTheShortageOrItWouldSoonTakeTheRest) {
  const disk::Shortage shortage = {.free = 6000, .mark = 10'000};
  EXPECT_FALSE(disk::WorthEvicting(/*usage=*/1000, /*per_second=*/1, shortage));
  EXPECT_TRUE(disk::WorthEvicting(4000, 1, shortage));
  EXPECT_TRUE(disk::WorthEvicting(1000, 10, shortage));
}

TEST_F(Simulation, APodThatStartsOverPodMostGetsTenMinutes) {
  plugin_name = "disk-pressure-eviction-plugin";
  config = ConfigOf("{disk: {podMost: 1Mi, minFreePercent: 0, minFreeInodesPercent: 0}}");
  now = absl::FromUnixSeconds(1);
  for (const std::string name : {"large", "asked", "small"}) {
    machine.Add({.name = name, .requests = {{"ephemeral-storage", name == "asked" ? "1Gi" : "0"}}});
    machine.Write();
    const std::string folder =
        machine.root() + "/var/lib/kubelet/pods/uid-" + name + "/volumes/kubernetes.io~empty-dir";
    ASSERT_OK(MakeDirectories(folder));
    ASSERT_OK(
        WriteFileAtomically(folder + "/file", std::string(name == "small" ? 1 : 2 << 20, 'x')));
  }
  Run(
      Minutes(9), [] {}, Seconds(10));
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_THAT(report.scopes.at(0).ranking,
              testing::Contains(testing::Field(&sdk::RankedPod::standing, HasSubstr("podMost"))));
  Run(
      Minutes(2), [] {}, Seconds(10));
  EXPECT_THAT(evicted, ElementsAre("large"));
  EXPECT_THAT(rulings.at(0).nomination.victim.reason, HasSubstr("ephemeral-storage"));
}

TEST(DiskFiles, AFileCountsOnceAndALinkIsNotFollowed) {
  const test::TempDir dir, other;
  dir.Write("a/file", std::string(1 << 20, 'x'));
  other.Write("large", std::string(4 << 20, 'x'));
  std::filesystem::create_hard_link(dir / "a/file", dir / "again");
  std::filesystem::create_symlink(other.path(), dir / "link");
  std::map<dev_t, disk::Amounts> usage;
  disk::AddUsage(dir.path(), usage);
  ASSERT_EQ(usage.size(), 1);
  EXPECT_NEAR(usage.begin()->second[0], 1 << 20, 1 << 16);
  EXPECT_EQ(usage.begin()->second[1], 4);
}

TEST(DiskFiles, TheWritableLayerIsThatOfTheRootMount) {
  EXPECT_EQ(disk::WritableLayer("9 8 0:2 / /data rw - overlay overlay rw,upperdir=/other\n"
                                "8 7 0:1 / / rw master:1 - overlay overlay "
                                "rw,lowerdir=/a:/b,upperdir=/layers/9/fs,workdir=/layers/9/work\n"),
            "/layers/9/fs");
  EXPECT_EQ(disk::WritableLayer("8 7 8:1 / / rw - ext4 /dev/sda1 rw\n"), "");
}

TEST_F(Running, APodThatDeclinesSoftEvictionIsToldAndAnotherGoes) {
  const test::TempDir notices;
  machine.Add({.name = "declines", .anon = GiB(6), .annotations = {{kNotify, "True"}}});
  machine.Add({"other", GiB(2)});
  machine.LeaveAvailable(MiB(600));
  Start("memory: {hard: 400Mi, softFor: 4s, softMinAge: 0s}, noticeDir: " + notices.path());
  ASSERT_TRUE(AwaitEviction("other"));
  const std::string folder = notices / "declines@@__@@default";
  EXPECT_TRUE(Eventually([&] { return ReadFile(folder + "/soft_eviction_notify").ok(); }));
  EXPECT_EQ(Evictions().size(), 1);

  machine.Remove("declines");
  KeepNoticeFolders(notices.path(), {.synced = true});
  EXPECT_FALSE(IsDirectory(folder));
}

TEST(SoftNotice, FollowsNoLinkThatThePodHasLeft) {
  const test::TempDir dir;
  const std::string precious = dir.Write("precious", "kept");
  const Pod pod = test::MakePod({"a"});
  EXPECT_THAT(WriteSoftNotice(dir.path(), pod, absl::UnixEpoch()).ToString(), HasSubstr("a@@__@@"));
  const std::string file = dir / "a@@__@@default/soft_eviction_notify";
  ASSERT_OK(MakeDirectories(dir / "a@@__@@default"));
  std::filesystem::create_symlink(precious, file);
  ASSERT_OK(WriteSoftNotice(dir.path(), pod, absl::UnixEpoch()));
  EXPECT_EQ(*ReadFile(precious), "kept");
  EXPECT_EQ(*ReadFile(file), "1970-01-01 00:00:00.000000000 +0000 UTC");
}

}  // namespace
}  // namespace spillway::eviction
