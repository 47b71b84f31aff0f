#include <absl/algorithm/container.h>

#include "agent/rollingset/api/keys.h"
#include "test/agent/rollingset/world/world.h"
#include "test/support/support.h"

namespace spillway::rollingset {
namespace {

using kube::Json;

Json Strategy(const Json& surge, const Json& unavailable,
              const char* policy = "InPlaceIfPossible") {
  return {{"strategy",
           {{"updatePolicy", policy},
            {"rollingUpdate", {{"maxSurge", surge}, {"maxUnavailable", unavailable}}}}}};
}

Json Container(const std::string& image, const std::string& memory) {
  const Json container = {
      {"name", "web"}, {"image", image}, {"resources", {{"limits", {{"memory", memory}}}}}};
  return {{"template", {{"spec", {{"containers", Json::array({container})}}}}}};
}

struct SettledWorld : World {
  explicit SettledWorld(int replicas, const Json& spec = Json::object())
      : World(SetJson(replicas)) {
    Edit(spec);
    EXPECT_TRUE(Converge());
    ResetExtremes();
  }
};

TEST(Rollout, RevertingWithinTheGraceReopensTheGateWithNoRestart) {
  SettledWorld world(1, Strategy(0, 1));
  world.SetSettle(absl::Seconds(30));
  const auto names = world.Names();
  world.SetImage("nginx:stable");
  world.Run(10);
  EXPECT_EQ(world.Pods()[0].phase(), Phase::kDraining);
  EXPECT_FALSE(world.Pods()[0].ready);
  world.SetImage("nginx");
  ASSERT_TRUE(world.Converge());
  world.Run(60);
  EXPECT_TRUE(world.Pods()[0].ready);
  EXPECT_EQ(world.restarts, 0);
  EXPECT_EQ(world.Names(), names);
  EXPECT_TRUE(world.Pods()[0].pod->metadata().annotations().empty());
}

TEST(Rollout, CanarySettlesAtItsRatioWithNoDeadlineFailure) {
  SettledWorld world(8, Strategy(1, 0));
  const auto names = world.Names();
  world.Edit({{"latestVersionRatio", 37}});
  world.SetImage("nginx:stable");
  ASSERT_TRUE(world.Converge());
  world.Run(700);
  EXPECT_EQ(world.Count("nginx:stable"), 3);
  EXPECT_EQ(world.Count("nginx"), 5);
  EXPECT_EQ(world.status().progressing.reason, kComplete);
  EXPECT_EQ(world.status().counts.versions, 2);
  EXPECT_EQ(world.Names(), names);
  EXPECT_EQ(world.least_available, 8);
  EXPECT_EQ(world.most_pods, 9);

  world.Edit({{"latestVersionRatio", 10}});
  ASSERT_TRUE(world.Converge());
  EXPECT_EQ(world.Count("nginx:stable"), 1);
}

TEST(Rollout, OnlyPodGoesAfterItsReplacementIsAvailable) {
  SettledWorld world(1, Strategy("50%", "10%", "Recreate"));
  const auto names = world.Names();
  world.SetImage("nginx:stable");
  ASSERT_TRUE(world.Converge());
  EXPECT_EQ(world.least_available, 1);
  EXPECT_EQ(world.Count("nginx:stable"), 1);
  EXPECT_NE(world.Names(), names);
}

TEST(Rollout, PausedSetScalesAndChangesNoVersion) {
  SettledWorld world(2);
  world.Edit({{"paused", true}});
  world.SetImage("nginx:stable");
  world.Edit({{"replicas", 3}});
  world.Run(700);
  EXPECT_EQ(world.status().counts.ready, 3);
  EXPECT_EQ(world.Count("nginx"), 3);
  EXPECT_EQ(world.status().progressing.reason, kPaused);
  world.Edit({{"paused", false}});
  world.Run(1);
  EXPECT_EQ(world.status().progressing.reason, "RollingsetResumed");
}

TEST(Rollout, TerminatingPodsCountAgainstTheCeiling) {
  SettledWorld world(15, Strategy("25%", "25%", "Recreate"));
  world.shutdown_seconds = 60;
  world.SetImage("nginx:stable");
  ASSERT_TRUE(world.Converge());
  EXPECT_EQ(world.most_pods, 19);
  EXPECT_EQ(world.least_available, 12);
  EXPECT_EQ(world.Count("nginx:stable"), 15);
}

TEST(Rollout, MissingImageTakesNoPodOutOfServiceUnderAnyPolicy) {
  for (const char* policy : {"InPlaceIfPossible", "Recreate"}) {
    for (const int surge : {0, 1}) {
      SettledWorld world(4, Strategy(surge, 1, policy));
      world.SetImage("missing");
      world.Run(650);
      EXPECT_EQ(world.least_available, 4) << policy << surge;
      EXPECT_EQ(world.status().progressing.reason, kDeadlineExceeded);
      EXPECT_EQ(world.status().stalled.status, "True");
      EXPECT_EQ(world.status().reconciling.status, "");
      EXPECT_THAT(world.status().progressing.message, testing::HasSubstr("Unpulled"));
    }
  }
}

TEST(Rollout, SpareProvesAPrivateImage) {
  SettledWorld world(4);
  const auto names = world.Names();
  world.SetImage("private");
  ASSERT_TRUE(world.Converge());
  EXPECT_EQ(world.most_pods, 5);
  EXPECT_EQ(world.Count("private"), 4);
  EXPECT_EQ(world.Names(), names);
}

TEST(Rollout, RefusedResizeRecreatesUnlessInPlaceOnly) {
  SettledWorld world(2, Strategy(0, 1, "InPlaceOnly"));
  world.refuse_resizes = true;
  const auto names = world.Names();
  world.Edit(Container("nginx", "32Mi"));
  world.Run(60);
  EXPECT_EQ(world.Names(), names);
  EXPECT_THAT(world.status().progressing.message, testing::HasSubstr("InPlaceOnly forbids"));
  world.Edit(Strategy(0, 1));
  ASSERT_TRUE(world.Converge());
  for (const std::string& name : names) EXPECT_FALSE(world.Names().contains(name));
}

TEST(Rollout, TypeRecreateNeverOverlapsRevisions) {
  SettledWorld world(3, {{"strategy", {{"type", "Recreate"}}}});
  world.SetImage("nginx:stable");
  ASSERT_TRUE(world.Converge());
  EXPECT_EQ(world.most_pods, 3);
  EXPECT_EQ(world.least_available, 0);
  EXPECT_EQ(world.Count("nginx:stable"), 3);
}

TEST(Rollout, HotStandbyIsPromotedFirstAndThePoolRefilled) {
  SettledWorld world(1, {{"standby", {{"hot", 1}, {"warm", 1}, {"cold", 1}}}});
  const std::vector<SetPod> before = world.Pods();
  world.Edit({{"replicas", 2}});
  ASSERT_TRUE(world.Converge());
  for (const SetPod& old : before) {
    const std::vector<SetPod> pods = world.Pods();
    const auto now = absl::c_find_if(pods, [&](const SetPod& pod) { return pod.name == old.name; });
    EXPECT_EQ(now->mode, old.mode == Mode::kHot ? Mode::kActive : old.mode);
  }
  EXPECT_EQ(world.status().counts.workers, 5);
}

TEST(Rollout, SettledSetWritesNothing) {
  SettledWorld world(3, {{"standby", {{"hot", 1}}}, {"minReadySeconds", 5}});
  world.writes = 0;
  world.Run(700);
  EXPECT_EQ(world.writes, 0);
}

void EditAtRandom(World& world, std::mt19937& random) {
  const auto pick = [&random](const Json& choices) { return choices[random() % choices.size()]; };
  switch (random() % 9) {
    case 0:
      return world.Edit({{"replicas", random() % 8}});
    case 1:
      return world.Edit({{"latestVersionRatio", pick({0, 37, 100, 100})}});
    case 2:
      return world.Edit({{"paused", random() % 3 == 0}});
    case 3: {
      const Json surge = pick({0, 1, "50%"});
      const Json unavailable = surge == 0 ? pick({1, "10%"}) : pick({0, 1, "50%"});
      return world.Edit(
          Strategy(surge, unavailable, random() % 3 ? "InPlaceIfPossible" : "Recreate"));
    }
    case 4:
      return world.Edit({{"template", {{"spec", {{"hostname", pick({"a", "b"})}}}}}});
    case 5:
      return world.Edit({{"standby", {{"hot", random() % 2}, {"cold", random() % 2}}},
                         {"minReadySeconds", random() % 4}});
    default:
      return world.Edit(Container(pick({"nginx", "a", "b", "crash", "missing", "private"}),
                                  pick({"64Mi", "64Mi", "96Mi"})));
  }
}

TEST(Simulation, HoldsTheFloorAndTheCeilingAndAlwaysConverges) {
  for (unsigned seed = 1; seed <= test::SeedCount(60) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    World world(SetJson(5), seed);
    world.faults = {.max_lag = 6, .failed_writes = 10, .leader_restarts = 3, .agent_restarts = 2};
    world.refuse_resizes = seed % 4 == 0;
    for (int edit = 0; edit < 12; ++edit) {
      world.Run(static_cast<int>(random() % 30));
      EditAtRandom(world, random);
    }
    world.Edit(
        {{"paused", false}, {"latestVersionRatio", 100}, {"standby", nullptr}, {"replicas", 4}});
    world.SetImage("last");
    ASSERT_TRUE(world.Converge()) << world.status().progressing.message;
    world.faults = {};
    world.Run(70);
    EXPECT_EQ(world.Names().size(), 4);
    EXPECT_EQ(world.Count("last"), 4);
    EXPECT_EQ(world.Available(), 4);
  }
}

}  // namespace
}  // namespace spillway::rollingset
