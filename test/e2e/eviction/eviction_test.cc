// The DaemonSet on a real cluster, with kubelet's own threshold out of the way.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/substitute.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "test/e2e/eviction/fixture.h"
#include "test/hog/sandbox.h"

namespace spillway::e2e {
namespace {

using testing::Contains;
using testing::HasSubstr;

INSTANTIATE_TEST_SUITE_P(MiBPerSecond, Leak, testing::Values(10, 100, 500, kFlatOut),
                         testing::PrintToStringParamName());

TEST_P(Leak, IsEvictedBeforeTheKernelActsAndIsNotRestarted) {
  const int rate = GetParam();
  const std::string name = absl::StrCat("leak-", rate);
  const auto leaker = StartHogLeaving(MiB(330 + 2 * rate), {.name = name, .mib_per_second = rate});
  ASSERT_OK(leaker);
  // The second in which it loaded must not count towards its rate.
  absl::SleepFor(absl::Seconds(1));
  leaker->Signal(SIGUSR1);
  ASSERT_TRUE(leaker->AwaitExit(kPatience));
  ASSERT_TRUE(AwaitGone(name));

  EXPECT_TRUE(AwaitEvent(rate == 10 ? "EvictCreated" : "ContainerStopped", name,
                         "under the hard mark of 300Mi"));
  EXPECT_TRUE(AwaitEvent("EvictSucceeded", name, ""));
  EXPECT_EQ(
      *Kubectl({"get", "events", "--field-selector", "reason=Started,involvedObject.name=" + name,
                "-o", "jsonpath={.items[*].count}"}),
      "1");
}

TEST_F(Leak, DiesInTimeWithTheApiServerAwayAndIsEvictedWhenItReturns) {
  const auto leaker = StartHogLeaving(MiB(1200), {.name = "unheard", .mib_per_second = 500});
  ASSERT_OK(leaker);
  ASSERT_TRUE(WaitUntil([] { return AskAgent({"explain", "unheard"}).contains("ranking"); }));
  {
    ASSERT_OK(SignalDaemon("kube-apiserver", "STOP"));
    const absl::Cleanup resume = [] { EXPECT_OK(SignalDaemon("kube-apiserver", "CONT")); };
    leaker->Signal(SIGUSR1);
    ASSERT_TRUE(leaker->AwaitExit(kPatience));
    // Long enough for the agent's first request to be given up.
    ASSERT_TRUE(WaitUntil([] { return !Decisions("unheard").empty(); }));
    absl::SleepFor(absl::Seconds(11));
  }
  EXPECT_TRUE(AwaitGone("unheard"));
  EXPECT_TRUE(AwaitEvent("ContainerStopped", "unheard", "falling by"));
}

TEST_F(Leak, AJobThatIgnoresDisruptionsRetriesAfterALocalKill) {
  ASSERT_OK(Apply(R"(
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  backoffLimit: 0
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    spec:
      restartPolicy: Never
      containers: [{name: hog, image: "lab.local/hog:1", args: ["10", "1000"]}]
)"));
  const auto running = [](const std::string& other_than) {
    PodPtr found;
    EXPECT_TRUE(WaitUntil([&] {
      for (const PodPtr& pod : ListPods(kNs, "job-name=job")) {
        if (Uid(*pod) != other_than && IsConditionTrue(*pod, "Ready")) found = pod;
      }
      return found != nullptr;
    }));
    return found;
  };
  const PodPtr first = running("");
  ASSERT_TRUE(first);
  Container(first).Signal(SIGUSR1);
  EXPECT_TRUE(running(Uid(*first)));
  EXPECT_EQ(Get("job/job", ".status.failed"), "");
  EXPECT_TRUE(AwaitEvent("ContainerStopped", "job", first->metadata().name()));
  ASSERT_OK(Kubectl({"delete", "job", "job"}));
}

TEST_F(Leak, ALocalKillDoesNotWaitForABudget) {
  const auto leaker = StartHogLeaving(
      MiB(900), {.name = "guarded", .mib_per_second = 500, .metadata = "labels: {app: guarded}"});
  ASSERT_OK(leaker);
  ASSERT_OK(Protect("guarded"));
  leaker->Signal(SIGUSR1);
  EXPECT_TRUE(AwaitGone("guarded"));
  EXPECT_TRUE(
      AwaitEvent("ContainerStopped", "guarded", "without waiting for any disruption budget"));
}

TEST_F(Leak, AtTheHardLevelABudgetIsKeptAndTheTaintComesAndGoes) {
  const auto first =
      StartHog({.name = "first", .start_mib = 600, .metadata = "labels: {app: first}"});
  ASSERT_OK(first);
  ASSERT_OK(StartHog({.name = "second", .start_mib = 400}));
  ASSERT_OK(Protect("first"));
  ASSERT_NO_FATAL_FAILURE(RaiseHardMark("first"));

  EXPECT_TRUE(WaitUntil(
      [] { return Get("node/node1", ".spec.taints[*].key") == "spillway.dev/MemoryPressure"; }));
  EXPECT_TRUE(AwaitGone("second"));
  EXPECT_TRUE(AwaitEvent("EvictFailed", "first", "disruption budget"));
  EXPECT_FALSE(Container(*first).AwaitExit({}));
  ASSERT_OK(SetHostConfig("{}"));
  EXPECT_TRUE(WaitUntil([] { return Get("node/node1", ".spec.taints").empty(); }));
  EXPECT_FALSE(IsTerminating(*GetPod(kNs, "first")));
}

TEST_F(Eviction, ReclaimedPodsOverTheirSupplyGoAndOnlyAsManyAsNeeded) {
  const std::string node = NodeNames().back();
  ASSERT_OK(Apply(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: customnoderesources.node.katalyst.kubewharf.io}
spec:
  group: node.katalyst.kubewharf.io
  scope: Cluster
  names: {kind: CustomNodeResource, plural: customnoderesources}
  versions:
    - {name: v1alpha1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
)"));
  const auto supply = [&](const char* amount) {
    return Apply(absl::Substitute(
        "{apiVersion: node.katalyst.kubewharf.io/v1alpha1, kind: CustomNodeResource, metadata: "
        "{name: $0}, status: "
        "{resources: {allocatable: {resource.katalyst.kubewharf.io/reclaimed_millicpu: $1}}}}",
        node, amount));
  };
  ASSERT_TRUE(WaitUntil([&] { return supply("10k").ok(); }));
  for (const int thousands : {1, 2, 3, 4}) {
    ASSERT_OK(Apply(absl::Substitute(R"(
apiVersion: v1
kind: Pod
metadata: {name: reclaimed-$0, annotations: {katalyst.kubewharf.io/qos_level: reclaimed_cores}}
spec:
  nodeName: $1
  containers:
    - {name: hog, image: "lab.local/hog:1", args: ["1", "0"],
       resources: {limits: {resource.katalyst.kubewharf.io/reclaimed_millicpu: $0k}}}
)",
                                     thousands, node)));
  }
  for (const int thousands : {1, 2, 3, 4})
    ASSERT_OK(WaitForReady(kNs, absl::StrCat("reclaimed-", thousands)));

  ASSERT_OK(supply("3500"));
  EXPECT_TRUE(WaitUntil([] { return !GetPod(kNs, "reclaimed-4") && !GetPod(kNs, "reclaimed-3"); }));
  absl::SleepFor(absl::Seconds(3));
  for (const char* name : {"reclaimed-1", "reclaimed-2"}) {
    EXPECT_TRUE(GetPod(kNs, name) && !IsTerminating(*GetPod(kNs, name))) << name;
  }
}

class Config : public Eviction {
 protected:
  // kubelet refreshes a ConfigMap's volume when the pod changes, instead of within a minute.
  static void Edit(const std::string& text) {
    ASSERT_OK(Api()
                  .Patch(kube::Resource{"v1", "configmaps"}.Path(kSystemNamespace, "spillway"),
                         kube::kMergePatch, {{"data", {{"config.yaml", text}}}})
                  .status());
    const std::string before = State();
    ASSERT_TRUE(WaitUntil([&] {
      static int nudges = 0;
      const PodPtr agent = AgentPod(Node());
      Kubectl({"-n", kSystemNamespace, "annotate", "--overwrite", "pod", agent->metadata().name(),
               absl::StrCat("nudge=", ++nudges)})
          .IgnoreError();
      return State() != before;
    }));
  }
  static std::string Node() { return NodeNames().back(); }
  static std::string Status(const std::string& key) {
    return Get("spillwaynode/" + Node(), ".status." + key);
  }
  static std::string State() { return Status("configHash") + Status("problems"); }
  static std::string Metrics() {
    return Api()
        .Get(kube::kPods.Path(kSystemNamespace, AgentPod(Node())->metadata().name()) +
             ":9753/proxy/metrics")
        .body;
  }
  static void RestartAgent() {
    const PodPtr old = AgentPod(Node());
    ASSERT_OK(Kubectl({"-n", kSystemNamespace, "delete", "pod", old->metadata().name()}));
    ASSERT_TRUE(WaitUntil([] { return AgentPod(Node()) != nullptr; }));
  }
};

TEST_F(Config, FollowsTheConfigMapAndTheNodesLabelsAndOutlivesABadEdit) {
  const std::string agent = Uid(*AgentPod(Node()));
  ASSERT_TRUE(WaitUntil([] { return Status("level") == "none" && Status("problems") == "[]"; }));
  EXPECT_THAT(*Kubectl({"get", "spillwaynodes"}),
              testing::AllOf(HasSubstr("none"), HasSubstr(Status("configHash"))));
  Edit(
      "{eviction: {burst: 2}, nodes: [{match: {labels: {pool: trial}}, eviction: {dryRun: "
      "true}}]}");
  EXPECT_EQ(Status("dryRun"), "false");
  ASSERT_OK(Kubectl({"label", "node", Node(), "pool=trial"}));
  EXPECT_TRUE(WaitUntil([] { return Status("dryRun") == "true"; }));
  ASSERT_OK(Kubectl({"label", "node", Node(), "pool-"}));
  EXPECT_TRUE(WaitUntil([] { return Status("dryRun") == "false"; }));

  const std::string good = Status("configHash");
  Edit("eviction: {brust: 2}");
  EXPECT_TRUE(WaitUntil([] {
    return testing::Matches(Contains(HasSubstr("burst")))(EventMessages(kNs, "InvalidConfig"));
  }));
  EXPECT_THAT(Metrics(), HasSubstr("\nspillway_config_valid 0"));
  EXPECT_EQ(Uid(*AgentPod(Node())), agent);
  RestartAgent();
  EXPECT_THAT(*Spillway(AgentPod(Node()), {"status"}),
              testing::AllOf(HasSubstr(good), HasSubstr("last good config")));

  if (!InLab()) return Edit(kConfig);
  const auto names = ListDirectory("/var/lib/spillway");
  for (const std::string& name : *names) {
    if (absl::StrContains(name, "config")) std::remove(("/var/lib/spillway/" + name).c_str());
  }
  RestartAgent();
  EXPECT_TRUE(WaitUntil([] { return Status("dryRun") == "true"; }));
  EXPECT_THAT(*Spillway(AgentPod(Node()), {"status"}), HasSubstr("for want of a valid config"));
  Edit(kConfig);
}

}  // namespace
}  // namespace spillway::e2e

int main(int argc, char** argv) { return spillway::e2e::TestMain(argc, argv); }
