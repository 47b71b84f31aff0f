// What Spillway says when the API server refuses its writes, or cannot reach it.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "agent/kube/http.h"
#include "test/e2e/traffic/fixture/fixture.h"

namespace spillway::e2e {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPolicy[] = R"(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
  validations:
    - expression: >-
        !request.userInfo.username.startsWith('system:serviceaccount:spillway-system:')
      message: pods are frozen
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}
)";

constexpr char kGatedPod[] = R"(
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec:
  nodeName: node1
  terminationGracePeriodSeconds: 0
  readinessGates: [{conditionType: %s}]
  containers: [{name: pause, image: "lab.local/pause:1"}]
)";

// Whatever its exit code.
std::string Ask(const PodPtr& pod, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   {"exec", "-n", kSystemNamespace, pod->metadata().name(), "--", "spillway"});
  return RunKubectl(std::move(arguments)).output;
}

std::string MetricsOf(const Pod& pod) {
  const auto reply = kube::HttpClient().Send(
      {.url = absl::StrCat("http://", pod.status().podip(), ":9753/metrics")});
  return reply.ok() ? reply->body : std::string(reply.status().message());
}

std::string NodeProblems() {
  return kube::Dump(
      kube::At(Api().Get(kube::kSpillwayNodes.Path("", "node1")).json(), "status.problems"));
}

// A Service with no endpoints is not enough: the API server keeps the connections that it has.
absl::Status SendCheckOfSlotBToPort(int port) {
  constexpr kube::Resource kMutating = {"admissionregistration.k8s.io/v1",
                                        "mutatingwebhookconfigurations"};
  const kube::Json webhook = {{"name", "b.check.spillway.dev"},
                              {"clientConfig", {{"service", {{"port", port}}}}}};
  return Api()
      .Patch(kMutating.Path("", "spillway"), kube::kStrategicPatch,
             {{"webhooks", kube::Json::array({webhook})}})
      .status();
}

TEST_F(Traffic, RefusedWritesAndUnreachableWebhooksAreNamedUntilTheyAreMended) {
  const PodPtr leader = LeaderPod();
  const PodPtr agent = AgentPod("node1");
  const auto mend = [] {
    EXPECT_OK(SendCheckOfSlotBToPort(443));
    EXPECT_OK(Kubectl({"delete", "--ignore-not-found",
                       "validatingadmissionpolicybinding,validatingadmissionpolicy", "frozen"}));
  };
  const absl::Cleanup clean_up = [&] {
    mend();
    EXPECT_OK(Kubectl({"delete", "--ignore-not-found", "pod", "gated"}));
  };
  std::string status;
  const auto await_status = [&](const PodPtr& pod, const std::string& pattern) {
    return WaitUntil(
        [&] { return testing::Value(status = Ask(pod, {"status"}), ContainsRegex(pattern)); },
        absl::Minutes(1));
  };
  ASSERT_OK(SendCheckOfSlotBToPort(444));
  // The other two Services answer, until the replicas lose their slots below.
  EXPECT_TRUE(
      await_status(leader, "webhook-check keeps failing for spillway-webhook-b: .*does not reach"))
      << status;

  ASSERT_OK(Apply(kPolicy));
  ASSERT_TRUE(WaitUntil([&] {
    return absl::StrContains(
        RunKubectl({"label", "-n", kSystemNamespace, "pod", leader->metadata().name(), "a=b",
                    "--dry-run=server",
                    "--as=system:serviceaccount:spillway-system:spillway-cluster"})
            .output,
        "pods are frozen");
  }));
  ASSERT_OK(Kubectl({"label", "-n", kSystemNamespace, "pods", "-l",
                     "app.kubernetes.io/component=cluster", "spillway.dev/slot-"}));
  ASSERT_OK(Apply(absl::StrFormat(kGatedPod, podstate::kServingGate)));

  EXPECT_TRUE(await_status(leader, "slot-labels keeps failing.*pods are frozen")) << status;
  EXPECT_THAT(MetricsOf(*leader),
              HasSubstr(R"(failing{code="permission_denied",controller="slot-labels")"));
  EXPECT_THAT(Kubectl({"logs", "-n", kSystemNamespace, leader->metadata().name()}).value_or(""),
              HasSubstr("pods are frozen"));
  EXPECT_TRUE(await_status(agent, "keeps failing for default/gated")) << status;
  EXPECT_THAT(Ask(agent, {"explain", "default/gated"}),
              ContainsRegex("keeps failing for this pod.*pods are frozen"));
  ASSERT_TRUE(WaitUntil([] { return absl::StrContains(NodeProblems(), "pods are frozen"); },
                        absl::Seconds(30)));

  mend();
  EXPECT_TRUE(WaitUntil([&] {
    status = Ask(leader, {"status"}) + Ask(agent, {"status"}) + NodeProblems();
    return !absl::StrContains(status, "keeps failing");
  })) << status;
  EXPECT_THAT(MetricsOf(*leader), Not(HasSubstr("failing{")));
  EXPECT_EQ(Api().Get(kube::kLeases.Path(kSystemNamespace, "spillway-webhook-check")).code, 404);
}

TEST_F(Traffic, ANodeWithNoAgentIsMarkedAndNamedUntilItHasOneAgain) {
  const auto select = [](const kube::Json& selector) {
    const kube::Json patch = {{"spec", {{"template", {{"spec", {{"nodeSelector", selector}}}}}}}};
    return Kubectl({"patch", "-n", kSystemNamespace, "daemonset", "spillway-agent", "--type=merge",
                    "-p", kube::Dump(patch)});
  };
  const auto is_marked = [](const char* node) {
    return kube::At(Api().Get(kube::kSpillwayNodes.Path("", node)).json(), "spec.agentMissing") ==
           true;
  };
  const auto is_named = [] {
    return absl::StrContains(Ask(LeaderPod(), {"status"}), "no agent is ready on node2. ");
  };
  ASSERT_OK(select({{"kubernetes.io/hostname", "node1"}}));
  EXPECT_TRUE(WaitUntil([&] { return is_marked("node2") && is_named(); }, absl::Minutes(2)));
  EXPECT_FALSE(is_marked("node1"));
  ASSERT_OK(select({{"kubernetes.io/hostname", nullptr}}));
  EXPECT_TRUE(WaitUntil([&] { return !is_marked("node2") && !is_named(); }, absl::Minutes(1)));
  EXPECT_OK(Kubectl({"rollout", "status", "-n", kSystemNamespace, "daemonset/spillway-agent"}));
}

}  // namespace
}  // namespace spillway::e2e
