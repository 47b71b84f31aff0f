// Pressure that lasts, with no pod to evict.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>

#include <nlohmann/json.hpp>

#include "test/e2e/eviction/fixture.h"

namespace spillway::e2e {
namespace {

using testing::Contains;
using testing::HasSubstr;

class LastingPressure : public Eviction {
 protected:
  void SetUp() override {
    SPILLWAY_REQUIRE_LAB();
    ASSERT_OK(RemovePods("neighbours"));
    ASSERT_OK(SetHostConfig(absl::Substitute("eviction: {statusTaintAfter: 1s, memory: {hard: $0}}",
                                             (PodsHeadroom() + MiB(50)).count())));
    ASSERT_TRUE(WaitUntil([] { return absl::StrContains(Keys("NoSchedule"), "status-taint"); }));
  }
  void TearDown() override {
    if (!InLab()) return;
    EXPECT_OK(SetHostConfig("{}"));
    EXPECT_TRUE(WaitUntil([] { return Get("node/node1", ".spec.taints").empty(); }));
    Eviction::TearDown();
  }

  static std::string Keys(const std::string& effect) {
    return Get("node/node1", ".spec.taints[?(@.effect=='" + effect + "')].key");
  }
};

TEST_F(LastingPressure, LeavesNoTaintThatAnAutoscalerWouldCopyAndTolerationsStillWork) {
  EXPECT_EQ(Keys("NoSchedule"),
            "status-taint.cluster-autoscaler.kubernetes.io/spillway-MemoryPressure");
  EXPECT_EQ(Keys("PreferNoSchedule"), "spillway.dev/MemoryPressure");
  EXPECT_TRUE(WaitUntil([] {
    return absl::StrContains(Kubectl({"get", "spillwaynodes"}).value(),
                             "spillway-MemoryPressure:NoSchedule");
  }));
  EXPECT_THAT(EventMessages(kNs, "Tainted", "node1"), Contains(HasSubstr("status-taint")));
  EXPECT_THAT(EventMessages(kNs, "TaintLifted", "node1"), Contains(HasSubstr("takes its place")));

  ASSERT_OK(Apply(HogManifest({.name = "kept-off"})));
  EXPECT_OK(StartHog({.name = "tolerant",
                      .exits_on_sigterm = true,
                      .request = "32Mi",
                      .spec = "tolerations: [{key: spillway.dev/MemoryPressure}]"}));
  EXPECT_EQ(GetPod(kNs, "kept-off")->spec().nodename(), "");
}

TEST_F(LastingPressure, TheBreakerExpiresWhileTheClusterComponentIsDead) {
  // Four Nodes with nothing behind them make up the number.
  const absl::Cleanup remove_ghosts = [] {
    EXPECT_OK(Kubectl({"delete", "nodes,spillwaynodes", "-l", "ghost"}));
    EXPECT_TRUE(
        WaitUntil([] { return Get("spillwaynode/node1", ".spec.breaker.open") == "false"; }));
  };
  for (const char* name : {"ghost1", "ghost2", "ghost3", "ghost4"}) {
    ASSERT_OK(Apply(absl::Substitute(R"(---
{apiVersion: v1, kind: Node, metadata: {name: $0, labels: {ghost: ""}},
 spec: {taints: [{key: ghost, effect: NoExecute}]},
 status: {conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: spillway.dev/v1alpha1, kind: SpillwayNode, metadata: {name: $0, labels: {ghost: ""}}}
)",
                                     name)));
    ASSERT_OK(Api()
                  .Patch(kube::kSpillwayNodes.Path("", name, "status"), kube::kMergePatch,
                         {{"status", {{"level", "hard"}}}})
                  .status());
  }
  ASSERT_TRUE(WaitUntil([] { return Keys("NoSchedule").empty(); }));
  const std::string first = Get("spillwaynode/node1", ".spec.breaker.until");
  ASSERT_TRUE(WaitUntil([&] { return Get("spillwaynode/node1", ".spec.breaker.until") != first; }));

  const auto signal = [](const std::string& name) {
    for (const PodPtr& pod : ListPods(kSystemNamespace, "app.kubernetes.io/component=cluster")) {
      EXPECT_OK(SignalPod(*pod, name));
    }
  };
  signal("STOP");
  const absl::Cleanup resume = [&] { signal("CONT"); };
  EXPECT_TRUE(WaitUntil([] { return !Keys("NoSchedule").empty(); }));
  EXPECT_EQ(Get("spillwaynode/node1", ".spec.breaker.open"), "true");
}

}  // namespace
}  // namespace spillway::e2e
