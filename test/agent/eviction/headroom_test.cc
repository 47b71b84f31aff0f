#include "test/agent/eviction/headroom.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

namespace spillway::eviction {
namespace {

using absl::Minutes;
using absl::Seconds;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Headroom, CleanCacheIsNoPressure) {
  config = ConfigOf("{}");
  machine.Add({.name = "reader", .anon = GiB(4), .cache = MiB(11800)});
  machine.free = MiB(10);
  machine.LeaveAvailable(GiB(11));
  Run(
      Minutes(5), [] {}, Seconds(5));
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_THAT(taints_ever, IsEmpty());
}

TEST_F(Headroom, HugePagesAreNoHeadroom) {
  machine.total = GiB(64);
  machine.huge = GiB(32);
  machine.Add({"a", GiB(16)});
  machine.Add({"b", GiB(15)});
  machine.LeaveAvailable(MiB(700));
  Run(Seconds(5));
  EXPECT_THAT(evicted, ElementsAre("a"));
  EXPECT_THAT(killed, IsEmpty());
  EXPECT_THAT(taints, ElementsAre(Taint("spillway.dev/MemoryPressure", "NoSchedule")));
  EXPECT_EQ(report.scopes[0].capacity, GiB(32));
}

// A fast leak on a crowded node, whose neighbours' statistics cannot be read at the crossing.
TEST_F(Headroom, AFastLeakIsKilledWithoutReadingPodsThatHaveNotMoved) {
  AddSmallPods(20, MiB(100));
  machine.Add({"leaker", MiB(100)});
  machine.LeaveAvailable(MiB(1900));
  Run(Seconds(1));
  Run(
      Seconds(1),
      [&] {
        if (machine.Has("leaker") && killed.empty()) machine["leaker"].anon += MiB(100);
        if (machine.Available() > MiB(1150) || !killed.empty()) return machine.Repair();
        machine.Damage(machine.MemoryMount() + machine.CgroupOf("small9") + "/memory.stat", "");
      },
      absl::Milliseconds(100));
  EXPECT_THAT(killed, ElementsAre("leaker"));
  EXPECT_EQ(report.read_errors, 0);
}

TEST_F(Headroom, ALeakThatOnlyReplacesItsOwnCacheIsStillTheOneKilled) {
  for (const char* name : {"a", "b", "c"}) machine.Add({name, GiB(2)});
  machine.Add({.name = "hidden", .anon = MiB(100), .cache = GiB(3)});
  machine.LeaveAvailable(MiB(1900));
  Run(Seconds(1));
  machine["hidden"].anon += MiB(1700);
  machine["hidden"].cache -= MiB(1700);
  machine["a"].anon += MiB(50);
  Run(Seconds(1));
  EXPECT_THAT(killed, ElementsAre("hidden"));
  EXPECT_THAT(evicted, ElementsAre("hidden"));
}

TEST_F(Headroom, NobodyIsKilledOnAFigureThatWasCarriedOver) {
  config = ConfigOf("{burst: 4, memory: {hard: 1Gi}}");
  for (const char* name : {"a", "b", "c"}) machine.Add({name, MiB(5)});
  machine.Add({.name = "shrunk", .anon = MiB(600), .request = MiB(500), .priority = 1});
  machine.Add({.name = "leaker", .anon = MiB(100), .priority = 2});
  machine.LeaveAvailable(MiB(2100));
  Run(Seconds(1));
  // Back within its request, with the same charge.
  machine["shrunk"].anon -= MiB(200);
  machine["shrunk"].cache += MiB(200);
  machine["leaker"].anon += MiB(1500);
  Run(absl::Milliseconds(250));
  EXPECT_THAT(killed, ElementsAre("leaker"));
}

// Three pods leak, and none that is killed gets the CPU to exit.
TEST_F(Headroom, OtherLeakersAreStoppedUnderCriticalWhileTheFirstVictimIsStillExiting) {
  victims_exit = victims_leave = false;
  machine.Add({"steady", GiB(1)});
  machine.Add({.name = "stops", .anon = MiB(1)});
  machine.Add({.name = "first", .anon = GiB(4)});
  machine.Add({.name = "second", .anon = MiB(1)});
  machine.LeaveAvailable(MiB(1500));
  Run(Seconds(1));
  Run(
      Seconds(2),
      [&] {
        for (const auto& [name, mib] : {std::pair("first", 30), {"second", 25}}) {
          if (!absl::c_linear_search(killed, name)) machine[name].anon += MiB(mib);
        }
        if (machine.Available() > MiB(700)) machine["stops"].anon += MiB(20);
        ASSERT_GT(machine.Available(), MiB(100));
      },
      absl::Milliseconds(20));
  EXPECT_THAT(killed, ElementsAre("first", "second"));
  EXPECT_LT(machine.Available(), MiB(256));
}

class EachTree : public Headroom, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(VersionsAndDrivers, EachTree, testing::Range(0, 4));

TEST_P(EachTree, GivesTheSameFigureAndTheSameVictim) {
  machine.v2 = GetParam() & 1;
  machine.systemd = GetParam() & 2;
  machine.pods_limit = GiB(8);
  machine.Add({.name = "cached", .anon = GiB(3), .request = GiB(2), .cache = MiB(600)});
  machine.Add({.name = "greedy", .anon = MiB(4400), .request = GiB(1)});
  Run(Seconds(4));
  EXPECT_THAT(evicted, ElementsAre("greedy"));
  EXPECT_EQ(rulings.at(0).nomination.evidence->scopes[0].headroom, MiB(720));
}

TEST_F(Headroom, APodThrashingAtItsOwnLimitEvictsNobodyUntilTheNodeIsFull) {
  config = ConfigOf("{}");
  machine.Add({.name = "thrasher",
               .anon = MiB(900),
               .request = GiB(1),
               .cache = MiB(124),
               .limit = GiB(1)});
  machine.Add({"neighbour", GiB(3)});
  machine.stalled_percent = 60;
  const auto thrash = [&] { machine["thrasher"].refaults += 50'000; };
  Run(Minutes(2), thrash, Seconds(1));
  // Even where a stall would count.
  machine.LeaveAvailable(GiB(2));
  Run(Minutes(2), thrash, Seconds(1));
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_THAT(taints_ever, IsEmpty());

  Run(Minutes(10), thrash, Seconds(10));
  machine.pods.back().anon += machine.Available() - MiB(250);
  Run(Seconds(2), thrash);
  EXPECT_THAT(evicted, ElementsAre("neighbour"));
}

TEST_F(Headroom, ASustainedStallNearTheSoftMarkCountsAsSoft) {
  machine.Add({"starved", GiB(3)});
  machine.LeaveAvailable(GiB(3));
  machine.stalled_percent = 60;
  Run(
      Seconds(70),
      [&] {
        if (machine.Has("starved")) machine["starved"].refaults += 50'000;
      },
      Seconds(1));
  ASSERT_EQ(requests.size(), 1);
  EXPECT_EQ(requests[0].urgency, sdk::Urgency::kSoft);
}

TEST_F(Headroom, TheStallOfAHeldPodCountsForNothingUntilTheKernelHasForgottenIt) {
  machine.Add({"reader", GiB(3)});
  machine.Add({"held", MiB(1)});
  machine.LeaveAvailable(GiB(3));
  machine.stalled_percent = 60;
  const auto level_after = [&](absl::Duration time) {
    Run(
        time, [&] { machine["reader"].refaults += 50'000; }, Seconds(1));
    return report.level;
  };
  other_flights["uid-held"] = {.stage = sdk::Flight::Stage::kTerminating,
                               .held_until = now + Seconds(10)};
  EXPECT_EQ(level_after(Seconds(10)), sdk::Level::kNone);
  other_flights.clear();
  EXPECT_EQ(level_after(Seconds(10)), sdk::Level::kNone);
  EXPECT_EQ(level_after(Seconds(15)), sdk::Level::kSoft);
}

TEST_F(Headroom, ALongGraceIsShortened) {
  machine.Add({.name = "a", .anon = GiB(2), .terminating_grace = 3600});
  machine.Add({"b", GiB(3)});
  machine.LeaveAvailable(MiB(900));
  victims_leave = false;
  Run(Seconds(5));
  EXPECT_THAT(evicted, ElementsAre("a"));
  EXPECT_EQ(requests.at(0).grace, Seconds(1));
}

TEST_F(Headroom, MemoryOnItsWayBackIsCredited) {
  config = ConfigOf("{memory: {hard: 2Gi}}");
  machine.Add({"a", GiB(8)});
  machine.Add({"b", MiB(20)});
  machine.LeaveAvailable(GiB(1));
  victims_leave = false;
  Run(Seconds(4));
  Run(Seconds(10), [&] { machine["a"].anon -= MiB(200); });
  EXPECT_THAT(evicted, ElementsAre("a"));
}

TEST_F(Headroom, AVictimThatReleasesNothingIsFollowedByAnother) {
  machine.Add({"a", GiB(8)});
  machine.Add({"b", GiB(1)});
  machine.LeaveAvailable(MiB(500));
  victims_leave = false;
  Run(Seconds(18));
  EXPECT_THAT(evicted, ElementsAre("a"));
  Run(Seconds(3));
  EXPECT_THAT(evicted, ElementsAre("a", "b"));
  EXPECT_TRUE(HasNotice("EvictExceededGracePeriod"));
}

TEST_F(Headroom, TakesJustEnoughForTheMinimumReclaim) {
  config = ConfigOf("{memory: {hard: 1024Mi, minimumReclaim: 200Mi}}");
  AddSmallPods(10, MiB(50));
  machine.LeaveAvailable(MiB(1020));
  Run(Seconds(30));
  EXPECT_EQ(evicted.size(), 5);
}

TEST_F(Headroom, ANumaVictimIsConfinedToTheStarvedNode) {
  config = ConfigOf("{}");
  machine.total = GiB(32);
  machine.numa = {{GiB(16), MiB(250)}, {GiB(16), GiB(7)}};
  machine.Add({.name = "a", .anon = GiB(8), .reclaimed = true, .numa_node = 1});
  machine.Add({.name = "b", .anon = GiB(1), .reclaimed = true, .numa_node = 0});
  machine.Add({.name = "unconfined", .anon = GiB(4)});
  Run(Seconds(30));
  EXPECT_THAT(evicted, ElementsAre("b"));
}

TEST_F(Headroom, ZfsArcIsHeadroomAndSharedMemoryIsUsage) {
  config = ConfigOf("{}");
  machine.zfs_arc = GiB(8);
  machine.Add(
      {.name = "db", .anon = GiB(1), .request = GiB(2), .cache = MiB(300), .shmem = GiB(4)});
  machine.LeaveAvailable(machine.total * 3 / 100);
  Run(
      Minutes(2), [] {}, Seconds(5));
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_THAT(taints_ever, IsEmpty());
  EXPECT_EQ(report.scopes[0].ranking.at(0).usage, GiB(5));
}

TEST_F(Headroom, ADaemonSetsPodGoesOnlyWhenItLeaks) {
  config = ConfigOf("{}");
  machine.pods_limit = MiB(15000);
  for (const char* name : {"a", "b", "c"}) machine.Add({name, MiB(4900), MiB(4900)});
  machine.Add({.name = "shipper", .anon = MiB(60), .owner = "DaemonSet"});
  Run(
      Minutes(2), [] {}, Seconds(1));
  EXPECT_THAT(requests, IsEmpty());
  Leak("shipper", {}, Seconds(10));
  EXPECT_THAT(evicted, ElementsAre("shipper"));
}

TEST_F(Headroom, NobodyDiesAboveCriticalForASystemService) {
  AddSmallPods(20, MiB(50));
  machine.LeaveAvailable(MiB(2500));
  Leak("", MiB(300));
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_THAT(warnings, Contains(HasSubstr("cgroup /system.slice/service.service")));
  Leak("", MiB(240), Seconds(2));
  EXPECT_EQ(killed.size(), 1);
}

TEST_F(Headroom, OnlyReclaimedPodsDieAboveCriticalForACriticalPod) {
  AddSmallPods(20, MiB(50));
  machine["small7"].reclaimed = true;
  machine.Add({.name = "dns", .anon = MiB(50), .priority = 2'000'000'000});
  machine.LeaveAvailable(MiB(2500));
  Leak("dns", MiB(300));
  EXPECT_THAT(evicted, ElementsAre("small7"));
  EXPECT_THAT(warnings, Contains(HasSubstr("pod default/dns")));
}

TEST_F(Headroom, ALeakerGoesFirstWhateverItsPriority) {
  AddSmallPods(20, MiB(50));
  machine.Add({.name = "vip", .anon = MiB(50), .priority = 1'000'000});
  machine.LeaveAvailable(MiB(2500));
  Leak("vip", MiB(300));
  EXPECT_THAT(evicted, ElementsAre("vip"));
}

TEST_F(Headroom, AtMostBurstReclaimedPodsGoBeforeALeaker) {
  AddSmallPods(20, MiB(50));
  for (test::PodState& pod : machine.pods) pod.reclaimed = true;
  machine.Add({"leaker", MiB(50)});
  machine.LeaveAvailable(MiB(2500));
  Leak("leaker", MiB(300));
  EXPECT_THAT(evicted, ElementsAre("small0", "small1", "small2", "leaker"));
}

TEST_F(Headroom, ATinyPodThatIsFirstInLineDoesNotGoForTheFirstMomentOfALeak) {
  machine.Add({.name = "tiny", .anon = MiB(1), .priority = -1});
  machine.Add({"leaker", MiB(10)});
  // The leak passes the mark by 300 KiB.
  machine.LeaveAvailable(GiB(1) + MiB(400) - KiB(300));
  Leak("leaker", MiB(300));
  EXPECT_THAT(evicted, ElementsAre("leaker"));
}

TEST_F(Headroom, APodThatFinishedGrowingIsNotBlamedForANewLeak) {
  machine.Add({"loaded", MiB(100)});
  machine.Add({"leaker", MiB(10)});
  machine.LeaveAvailable(GiB(5));
  Run(Seconds(5));
  machine["loaded"].anon += MiB(3800);
  Run(Seconds(10));
  Leak("leaker", {}, Seconds(20));
  EXPECT_THAT(evicted, ElementsAre("leaker"));
}

TEST_F(Headroom, ASlowLeakGoesBeforeALargerSteadyPod) {
  config = ConfigOf("{memory: {hard: 1Gi, soft: 1Gi}}");
  machine.Add({"steady", GiB(4)});
  machine.Add({"slow", MiB(500)});
  machine.LeaveAvailable(MiB(1050));
  Run(
      Minutes(10),
      [&] {
        if (machine.Has("slow")) machine["slow"].anon += MiB(1);
      },
      Seconds(10));
  EXPECT_THAT(evicted, ElementsAre("slow"));
}

TEST_F(Headroom, ALeakerIsFoundHoweverLittleWasLeft) {
  machine.Add({.name = "shipper", .anon = MiB(60), .owner = "DaemonSet"});
  machine.LeaveAvailable(MiB(100));
  Run(Seconds(5));
  Leak("shipper", MiB(20), Seconds(5));
  EXPECT_THAT(killed, ElementsAre("shipper"));
}

TEST_F(Headroom, ABurstThatStopsAboveHardIsNeverKilled) {
  machine.Add({"burst", MiB(10)});
  machine.LeaveAvailable(GiB(9));
  Run(Seconds(3));
  Run(Seconds(30),
      [&] { machine["burst"].anon += std::min(GiB(2), machine.Available() - MiB(1025)); });
  EXPECT_THAT(requests, IsEmpty());
}

TEST_F(Headroom, ASkipAnnotationSavesAPodUnlessItLeaksAtCritical) {
  config = ConfigOf("{skipAnnotations: [keep], memory: {hard: 1Gi}}");
  machine.Add({.name = "kept", .anon = GiB(2), .annotations = {{"keep", ""}}});
  machine.Add({"bystander", GiB(2)});
  machine.LeaveAvailable(MiB(2500));
  Leak("kept", MiB(500));
  EXPECT_THAT(requests, IsEmpty());
  Leak("kept", {}, Seconds(10));
  EXPECT_THAT(killed, ElementsAre("kept"));
  EXPECT_THAT(evicted, ElementsAre("kept"));
}

TEST_F(Headroom, AKilledPodThatIsRestartedIsKilledAgainAndEvictedWhenTheApiReturns) {
  machine.Add({"leaker", MiB(10)});
  machine.Add({"bystander", GiB(4)});
  machine.LeaveAvailable(GiB(3));
  api = [](const Removal&) { return Reply{Reply::Kind::kFailed}; };
  Run(Seconds(40), [&] { machine["leaker"].anon += MiB(100); });
  EXPECT_GE(killed.size(), 3);
  EXPECT_THAT(killed, testing::Each("leaker"));
  api = [](const Removal&) { return Reply{Reply::Kind::kEvicted}; };
  Run(Seconds(5));
  EXPECT_THAT(evicted, ElementsAre("leaker"));
  EXPECT_EQ(rulings.size(), 1);
}

TEST_F(Headroom, ATmpfsVolumeIsCreditedUntilItsPodHasGone) {
  machine.Add({.name = "writer", .anon = MiB(10), .shmem = GiB(4)});
  machine.Add({"bystander", GiB(2)});
  machine.LeaveAvailable(MiB(100));
  victims_leave = false;
  Run(Seconds(10));
  EXPECT_THAT(evicted, ElementsAre("writer"));
}

TEST_F(Headroom, SoftVictimsLeaveOneEverySoftFor) {
  AddSmallPods(3, MiB(300));
  machine.Add({.name = "bare", .anon = GiB(2), .owner = ""});
  machine.Add({.name = "declining",
               .anon = GiB(2),
               .annotations = {{"katalyst.kubewharf.io/pod_soft_evict_notify", "true"}}});
  machine.LeaveAvailable(MiB(1500));
  const auto wait = [&](int seconds) {
    Run(
        Seconds(seconds), [] {}, Seconds(1));
  };
  wait(59);
  EXPECT_THAT(taints, IsEmpty());
  wait(50);
  EXPECT_THAT(evicted, ElementsAre("small0"));
  EXPECT_EQ(requests.at(0).grace, Seconds(30));
  wait(280);
  EXPECT_THAT(evicted, ElementsAre("small0", "small1"));
  EXPECT_THAT(taints_ever, ElementsAre(Taint("spillway.dev/MemoryPressure", "PreferNoSchedule")));
}

TEST_F(Headroom, NobodyGoesIfAllCandidatesTogetherAreTooSmall) {
  AddSmallPods(5, MiB(50));
  machine.LeaveAvailable(MiB(500));
  Run(Seconds(5));
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_THAT(warnings, Contains(HasSubstr("too little")));
}

TEST_F(Headroom, AtMostVictimLimitGoInTenMinutes) {
  config = ConfigOf("{memory: {hard: 1Gi, soft: 1Gi, victimLimit: 4}}");
  AddSmallPods(20, MiB(50));
  machine.LeaveAvailable(MiB(500));
  Run(
      Minutes(9), [] {}, Seconds(5));
  EXPECT_EQ(evicted.size(), 4);
  Run(
      Minutes(2), [] {}, Seconds(5));
  EXPECT_EQ(evicted.size(), 8);
}

TEST_F(Headroom, WithTheBreakerOpenOnlyALeakerGoes) {
  view.growers_only = true;
  machine.Add({"steady", GiB(4)});
  machine.Add({"leaker", MiB(10)});
  machine.LeaveAvailable(MiB(1000));
  Run(Seconds(5));
  EXPECT_THAT(requests, IsEmpty());
  Leak("leaker", {}, Seconds(10));
  EXPECT_THAT(evicted, ElementsAre("leaker"));
}

TEST_F(Headroom, ADryRunReportsOnceASpellAndTouchesNothing) {
  config = ConfigOf("{dryRun: true, memory: {hard: 1Gi}}");
  machine.Add({"a", GiB(4)});
  for (const int spell : {1, 2}) {
    machine["a"].anon += machine.Available() - MiB(100);
    Run(Seconds(20));
    ASSERT_EQ(rulings.size(), spell);
    EXPECT_TRUE(rulings.back().dry_run);
    machine["a"].anon = GiB(4);
    Run(Seconds(20));
  }
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_THAT(taints_ever, IsEmpty());
}

}  // namespace
}  // namespace spillway::eviction
