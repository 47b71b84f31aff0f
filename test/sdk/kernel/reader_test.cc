#include "sdk/kernel/reader.h"

#include "sdk/kernel/pod_cgroups.h"
#include "test/machine/machine.h"

namespace spillway::kernel {
namespace {

using test::ErrorOf;
using test::Machine;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Reader, EveryKindOfTreeGivesTheSameFigures) {
  for (const int kind : {0, 1, 2, 3}) {
    Machine machine;
    machine.v2 = kind & 1;
    machine.systemd = kind & 2;
    machine.swap = GiB(8);
    machine.pods_limit = GiB(8);
    machine.Add({.name = "db-0", .anon = GiB(1), .cache = GiB(4), .shmem = GiB(2)});
    machine.Write();
    const auto source = machine.Open();
    Reader reader(*source);

    const std::string root = FindPodsRoot(*source, source->Walk(3), machine.Pods());
    const std::string cgroup = FindPodCgroup(*source, root, *machine.Pods()[0]);
    EXPECT_EQ(cgroup, machine.CgroupOf("db-0"));
    EXPECT_EQ(reader.NodeHeadroom()->left, GiB(13));
    EXPECT_EQ((*reader.CgroupHeadroom(root))->left, GiB(5));
    EXPECT_EQ(reader.Memory(cgroup)->usage, GiB(3));
    EXPECT_EQ(source->mounts().unified, machine.v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/unified");
  }
}

TEST(Reader, PagesOf64KiBGiveTheSameNumaFigures) {
  for (const Bytes page : {KiB(4), KiB(64)}) {
    Machine machine;
    machine.v2 = false;
    machine.page = page;
    machine.numa = {{GiB(8), GiB(4), {}}, {GiB(8), MiB(100), MiB(20)}};
    machine.Add({.name = "a", .anon = GiB(2), .numa_node = 1});
    machine.Write();
    const auto source = machine.Open();
    Reader reader(*source);
    ASSERT_OK(reader.ReadZones());
    EXPECT_EQ(reader.NumaHeadroom(0b10)->left, MiB(100 + 20 - 64));
    EXPECT_EQ(*reader.NumaUsage(machine.CgroupOf("a"), 0b10), GiB(2));
    EXPECT_THAT(Confinements(*source, machine.CgroupOf("a"), 0b11), ElementsAre(0b10));
  }
}

TEST(Reader, DentryCacheIsNotUsage) {
  Machine machine;
  machine.Add({.name = "find", .anon = GiB(2)});
  machine.Write();
  machine.Damage(
      machine.MemoryMount() + machine.CgroupOf("find") + "/memory.stat",
      absl::StrCat("inactive_file 0\nactive_file 0\nslab_reclaimable ", MiB(1948).count(), "\n"));
  EXPECT_EQ(Reader(*machine.Open()).Memory(machine.CgroupOf("find"))->usage, MiB(100));
}

class LateStatistics : public testing::TestWithParam<int> {
 protected:
  LateStatistics() {
    machine.v2 = GetParam() & 1;
    machine.systemd = GetParam() & 2;
    machine.containers = true;
    machine.pods_limit = GiB(4);
    machine.Add({.name = "reader", .anon = MiB(100), .cache = GiB(3)});
    machine.Add({.name = "leaker", .anon = MiB(924)});
    machine.Write();
    source = machine.Open();
    reader.emplace(*source);
    EXPECT_EQ(Left(), GiB(3));
    machine.late_statistics = true;
  }
  Bytes Left() {
    machine.Write();
    return reader->CgroupHeadroom(machine.systemd ? "/kubepods.slice" : "/kubepods").value()->left;
  }

  Machine machine;
  std::unique_ptr<Source> source;
  std::optional<Reader> reader;
};
INSTANTIATE_TEST_SUITE_P(EveryKindOfTree, LateStatistics, testing::Range(0, 4));

TEST_P(LateStatistics, CacheThatHasGoneHidesNoLeakAtTheLimit) {
  for (const int gib : {1, 2}) {
    machine["reader"].cache -= GiB(1);
    machine["leaker"].anon += GiB(1);
    ++machine.pods_limit_hits;
    EXPECT_EQ(Left(), GiB(3 - gib));
  }
  EXPECT_EQ(reader->Memory(machine.CgroupOf("reader"))->usage, MiB(100));
}

TEST_P(LateStatistics, CacheThatHasComeDoesNotPassForALeak) {
  machine.late_statistics = false;
  machine["reader"].cache = {};
  ASSERT_EQ(Left(), GiB(3));
  machine.late_statistics = true;
  machine["reader"].cache = GiB(3);
  EXPECT_EQ(Left(), GiB(3));
  EXPECT_EQ(reader->Memory(machine.CgroupOf("reader"))->usage, MiB(100));
}

TEST_P(LateStatistics, APodThatTurnsItsOwnCacheIntoUsageIsSeen) {
  machine["reader"].cache -= GiB(2);
  machine["reader"].anon += GiB(2);
  ++machine.pods_limit_hits;
  EXPECT_EQ(Left(), GiB(1));
  EXPECT_EQ(reader->Memory(machine.CgroupOf("reader"), Reader::Care::kThorough)->usage, MiB(2148));
}

TEST_P(LateStatistics, APodWhoseContainerCannotBeTrustedIsNotMeasured) {
  machine["leaker"].anon -= MiB(500);
  machine.Write();
  machine.Damage(machine.MemoryMount() + machine.CgroupOf("leaker") + "/idleaker/memory.stat", "");
  EXPECT_THAT(ErrorOf(reader->Memory(machine.CgroupOf("leaker"))), HasSubstr("cut short"));
}

TEST(Reader, ReadsARealKernelsZones) {
  Capture capture;
  ASSERT_OK(capture.Open("captures/v2-systemd-numa-node-exhausted/t0"));
  Reader reader(capture);
  const auto zones = reader.ReadZones();
  ASSERT_OK(zones);
  EXPECT_EQ(zones->at(0).reserved, 284 + 443 + 8462);
  EXPECT_EQ(reader.NumaHeadroom(0b10)->left, KiB(47000 + 3708 + 4472 + 348 - 9493 * 4));
}

TEST(Parse, RefusesWhatIsCutShortOrAbsurd) {
  const std::pair<const char*, const char*> cases[] = {
      {"MemTotal: 100 kB\nMemFree: 50 kB\nMemAvailable: 6", "cut short"},
      {"", "cut short"},
      {"MemTotal: 0 kB\nMemFree: 0 kB\n", "MemTotal"},
      {"MemTotal: 100 kB\nMemFree: 101 kB\n", "MemFree"},
      {"MemTotal: 100 kB\nMemFree: 5 kB\nMemAvailable: -1 kB\n", "MemAvailable"},
      {"MemTotal: 100 kB\nMemFree: 90 kB\nMemAvailable: 0 kB\n", "MemAvailable"},
      {"MemTotal: 99999999999999999999 kB\nMemFree: 5 kB\n", "MemTotal"}};
  for (const auto& [text, why] : cases) EXPECT_THAT(ErrorOf(ParseMeminfo(text)), HasSubstr(why));
  EXPECT_FALSE(ParseAmount("2147").ok());
  EXPECT_FALSE(ParsePressure("some avg10=900.00 avg60=0\nfull avg10=0.00\n").ok());
  EXPECT_FALSE(ParseZoneinfo("Node 0, zone DMA\n  pages free 5\n").ok());
  EXPECT_FALSE(ParseNodeSet("3-1\n").ok());
}

TEST(PodCgroups, FindsAStaticPodByItsMirrorsAnnotation) {
  Machine machine;
  machine.Add({.name = "hash"});
  machine.Write();
  const Pod mirror =
      test::MakePod({.name = "etcd", .annotations = {{"kubernetes.io/config.mirror", "uid-hash"}}});
  EXPECT_EQ(FindPodCgroup(*machine.Open(), "/kubepods", mirror), machine.CgroupOf("hash"));
}

TEST(PodCgroups, ANamedCgroupIsNeverTheRootOrOutsideTheTree) {
  const Mounts mounts = {.memory = "/sys/fs/cgroup"};
  EXPECT_EQ(*NormalCgroup(mounts, "/sys/fs/cgroup/a//b/"), "/a/b");
  EXPECT_EQ(*NormalCgroup(mounts, "a/b"), "/a/b");
  for (const char* bad : {"", "/", "/sys/fs/cgroup", "/a/../..", "."})
    EXPECT_FALSE(NormalCgroup(mounts, bad).ok()) << bad;
}

}  // namespace
}  // namespace spillway::kernel
