// A workload that leaks again and again, on one node or on many.
#include "agent/eviction/decide/leaks.h"

#include <nlohmann/json.hpp>

#include "agent/eviction/actions/restore_cpu.h"
#include "agent/eviction/decide/fleet.h"
#include "agent/eviction/history/records.h"
#include "sdk/file.h"
#include "test/agent/eviction/simulation.h"

namespace spillway::eviction {
namespace {

using absl::Minutes;
using absl::Seconds;
using kube::Json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr absl::Time kStart = absl::FromUnixSeconds(1'000'000);

Pod Replica(const std::string& name, const std::string& hash = "aaa") {
  Pod pod = test::MakePod({.name = name, .labels = {{"pod-template-hash", hash}}});
  pod.mutable_metadata()->mutable_ownerreferences(0)->set_name("web-" + hash);
  pod.mutable_metadata()->mutable_ownerreferences(0)->set_uid(hash);
  pod.mutable_spec()->set_restartpolicy("Always");
  return pod;
}

class RepeatedLeak : public testing::Test {
 protected:
  // The guard has killed this pod, the only one on the node.
  Ruling Kill(const Pod& victim, bool blamed = true) {
    const auto pod = std::make_shared<Pod>(victim);
    census = {};
    census.roster = std::make_shared<sdk::Roster>(sdk::Roster{true, {{.pod = pod}}});
    census.listed[Uid(*pod)] = pod;
    Wait({});
    LaneOutput output = {.answer = {{{pod, "why", sdk::Urgency::kEmergency}}}};
    if (!dry_run) output.kills[Uid(*pod)] = {absl::OkStatus(), now};
    if (hold_for) output.held[Uid(*pod)] = *hold_for;
    output.report = std::make_shared<sdk::Report>(sdk::Report{
        .level = sdk::Level::kCritical, .scopes = {{.ranking = {{.pod = pod, .grower = blamed}}}}});
    actions = {};
    arbiter.Consider({{"memory", true, output}}, now, actions);
    for (const Removal& removal : std::vector(actions.removals)) {
      arbiter.OnReply(removal.id, {Reply::Kind::kEvicted}, now, actions);
    }
    return actions.rulings.at(0);
  }
  void Report(sdk::Level level) {
    const auto report = std::make_shared<sdk::Report>(sdk::Report{.level = level});
    arbiter.Consider({{"memory", true, {.report = report}}}, now, actions);
  }
  void Wait(absl::Duration duration) { arbiter.Observe(census, now += duration, actions); }
  bool Stays(const Pod& pod, bool blamed = true) {
    Kill(pod, blamed);
    Report(sdk::Level::kNone);
    Wait(Seconds(20));
    return actions.removals.empty();
  }

  Arbiter arbiter;
  Actions actions;
  Census census;
  bool dry_run = false;
  // The guard holds its victim instead, with this grace.
  std::optional<absl::Duration> hold_for;
  absl::Time now = kStart;
};

TEST_F(RepeatedLeak, TheFirstPodMovesAndTheNextIsNamedAndLeftToKubeletsBackOff) {
  EXPECT_FALSE(Stays(Replica("a")));
  EXPECT_THAT(arbiter.leaks().Named({}), IsEmpty());
  for (int restart = 0; restart < 3; ++restart) {
    EXPECT_TRUE(Stays(Replica("b")));
    EXPECT_THAT(actions.stayed, ElementsAre("uid-b"));
    EXPECT_THAT(arbiter.Flights(), IsEmpty());
  }
  EXPECT_THAT(arbiter.leaks().Named({}), ElementsAre("default/Deployment/web"));
  const Notice notice = RepeatedLeakNotice(actions.rulings.at(0));
  EXPECT_TRUE(notice.on_owner);
  EXPECT_THAT(notice.message, HasSubstr("at least 4 times"));
}

TEST_F(RepeatedLeak, StopsOnOtherNodesAndByAnEarlierAgentCount) {
  arbiter.leaks().SetElsewhere({{RevisionOf(Replica("a")), 1}});
  EXPECT_TRUE(Stays(Replica("a")));
  arbiter.leaks().Recall({{RevisionOf(Replica("b", "bbb")), 1}}, now);
  EXPECT_TRUE(Stays(Replica("b", "bbb")));
}

TEST_F(RepeatedLeak, ANewTemplateOrTenQuietMinutesStartAfresh) {
  EXPECT_FALSE(Stays(Replica("a")));
  EXPECT_FALSE(Stays(Replica("b", "fixed")));
  Pod updated = Replica("c");
  (*updated.mutable_metadata()->mutable_labels())["controller-revision-hash"] = "2";
  EXPECT_FALSE(Stays(updated));
  Wait(Minutes(10));
  EXPECT_THAT(arbiter.leaks().Here(), IsEmpty());
  EXPECT_FALSE(Stays(Replica("d")));
}

TEST_F(RepeatedLeak, BystandersBarePodsAndPodsThatWouldNotRestartAlwaysGo) {
  for (const std::string round : {"1", "2", "3"}) {
    EXPECT_FALSE(Stays(Replica("bystander" + round), /*blamed=*/false));
    Pod bare = Replica("bare" + round);
    bare.mutable_metadata()->clear_ownerreferences();
    EXPECT_FALSE(Stays(bare));
    Pod job = Replica("job" + round, "job");
    job.mutable_spec()->set_restartpolicy("OnFailure");
    EXPECT_FALSE(Stays(job));
  }
  EXPECT_THAT(arbiter.leaks().Here(), ElementsAre(Pair(RevisionOf(Replica("", "job")), 3)));
}

TEST_F(RepeatedLeak, APodWhoseKillFreesTooLittleGoesAfterAll) {
  Stays(Replica("a"));
  EXPECT_TRUE(Kill(Replica("tmpfs")).left_in_place);
  Report(sdk::Level::kHard);
  Wait(Seconds(2));
  EXPECT_THAT(actions.removals, IsEmpty());
  Wait(Seconds(1));
  Report(sdk::Level::kNone);
  EXPECT_EQ(actions.removals.at(0).urgency, sdk::Urgency::kEmergency);
  EXPECT_THAT(actions.stayed, IsEmpty());
}

TEST_F(RepeatedLeak, AHeldPodThatStaysGetsSigtermFromTheAgentAndAShortGrace) {
  hold_for = Seconds(10);
  EXPECT_FALSE(Stays(Replica("a")));
  EXPECT_THAT(actions.to_terminate, IsEmpty());
  EXPECT_TRUE(Kill(Replica("b")).left_in_place);
  EXPECT_THAT(actions.to_terminate, ElementsAre("uid-b"));
  EXPECT_THAT(actions.removals, IsEmpty());
  EXPECT_EQ(arbiter.Flights().at("uid-b").held_until, now + Seconds(2));
}

TEST_F(RepeatedLeak, ADryRunNamesTheWorkloadAndSlowsNothing) {
  arbiter.Configure(ConfigOf("{repeatedLeaks: {dryRun: true}}"));
  Stays(Replica("a"));
  EXPECT_FALSE(Stays(Replica("b")));
  EXPECT_THAT(RepeatedLeakNotice(actions.rulings.at(0)).message, HasSubstr("would be left"));
  dry_run = true;
  arbiter.Configure(ConfigOf("{dryRun: true}"));
  const Ruling ruling = Kill(Replica("c"));
  EXPECT_FALSE(ruling.left_in_place);
  EXPECT_THAT(RepeatedLeakNotice(ruling).message, testing::StartsWith("Dry run"));
}

TEST(RestoreCpu, GivesAPodThatStaysKubeletsWeightAndItsOwnLimitBack) {
  test::Machine machine;
  machine.Add({.name = "a", .requests = {{"cpu", "1"}}});
  machine.Write();
  const std::string folder = machine.MemoryMount() + machine.CgroupOf("a");
  machine.Damage(folder + "/cpu.weight", "");
  machine.Damage(folder + "/cpu.max", "max 100000\n");
  Pod pod = test::MakePod(machine["a"]);
  (*pod.mutable_spec()->mutable_resources()->mutable_limits())["cpu"].set_string("1500m");
  EXPECT_OK(RestoreCpu(*machine.Open(),
                       {.pod = std::make_shared<Pod>(pod), .cgroup = machine.CgroupOf("a")}));
  EXPECT_EQ(*ReadFile(machine.root() + folder + "/cpu.weight"), "39");
  EXPECT_THAT(*ReadFile(machine.root() + folder + "/cpu.max"), testing::StartsWith("150000"));
}

TEST(LeakLedger, KeepsTheLatestWorkloads) {
  LeakLedger ledger;
  for (int i = 0; i < 100; ++i) ledger.Count(Replica("a", std::to_string(i)), kStart + Seconds(i));
  EXPECT_EQ(ledger.Here().size(), kMostLeaks);
  EXPECT_TRUE(ledger.Here().contains(RevisionOf(Replica("a", "99"))));
}

TEST(Fleet, OnlyNodesThatRunTheRevisionAreToldAndNotOfTheirOwnStops) {
  const auto on = [](const char* node, Pod pod) -> PodPtr {
    pod.mutable_spec()->set_nodename(node);
    return std::make_shared<Pod>(pod);
  };
  const std::string revision = RevisionOf(Replica("a"));
  const std::vector<PodPtr> pods = {on("n1", Replica("a")), on("n2", Replica("b")),
                                    on("n3", Replica("c", "fixed")), on("", Replica("d"))};
  EXPECT_THAT(LeaksElsewhere({{"n1", {{revision, 9}}}}, pods, 2),
              ElementsAre(Pair("n2", LeakCounts{{revision, 2}})));
}

TEST(Fleet, TheLeaderWritesOnlyToChangeOrRenewWhatItSaid) {
  Json spec = Json::object();
  const auto node = [&] { return control::ReadSpillwayNode({{"spec", spec}}); };
  EXPECT_TRUE(LeaksPatch(node(), {}, kStart).is_null());
  const LeakCounts counts = {{"a", 1}};
  spec.merge_patch(LeaksPatch(node(), counts, kStart));
  EXPECT_EQ(ReadLeaks(node().spec().leaks().workloads()), counts);
  EXPECT_TRUE(LeaksPatch(node(), counts, kStart + Minutes(4)).is_null());
  EXPECT_FALSE(LeaksPatch(node(), counts, kStart + Minutes(5)).is_null());
  spec.merge_patch(LeaksPatch(node(), {}, kStart));
  EXPECT_EQ(spec, Json::object());
}

TEST(Fleet, WhatTheLeaderSaidExpiresUnlessItIsRenewed) {
  const auto until = [](absl::Duration later) {
    return Json{{"open", true}, {"until", kube::FormatTimestamp(kStart + later)}};
  };
  // The steady clock has nothing in common with the leader's.
  const auto holds = [](Expiry& expiry, const Json& word, absl::Duration later) {
    const SpillwayNode node = control::ReadSpillwayNode({{"spec", {{"breaker", word}}}});
    return expiry.Holds(node.spec().breaker(), absl::UnixEpoch() + later, kStart + later);
  };
  Expiry expiry;
  EXPECT_TRUE(holds(expiry, until(Minutes(3)), Minutes(2)));
  EXPECT_FALSE(holds(expiry, until(Minutes(3)), Minutes(3)));
  EXPECT_TRUE(holds(expiry, until(Minutes(6)), Minutes(4)));
  Expiry restarted;
  EXPECT_FALSE(holds(restarted, until(Minutes(6)), Minutes(7)));
  for (const Json& endless : {until(absl::Hours(99)), Json{{"open", true}}}) {
    EXPECT_TRUE(holds(expiry, endless, Minutes(0)));
    EXPECT_FALSE(holds(expiry, endless, Minutes(10)));
  }
}

}  // namespace
}  // namespace spillway::eviction
