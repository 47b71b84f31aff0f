#include "test/e2e/traffic/fixture.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/substitute.h>

namespace spillway::e2e {
namespace {

std::string& Installed() {
  static std::string config;
  return config;
}

}  // namespace

test::GceMock& Gce() {
  static test::GceMock mock(kLabAddress);
  return mock;
}

std::string NegAnnotation(const std::string& group) {
  return absl::Substitute(
      R"(cloud.google.com/neg-status: '{"network_endpoint_groups":{"80":"$0"},"zones":["z"]}')",
      group);
}

void Traffic::SetUp() {
  SPILLWAY_REQUIRE_LAB();
  const std::string config = Timings() + absl::Substitute(R"(
balancers:
  haproxy: {address: "$0", check: {interval: 500ms, fall: 10}}
  gce: {project: p, endpoint: "$1", tokenUrl: "$2"}
breaker: {closeAfter: 1s}
eviction:
  conditionTransition: 1s
  memory: {hard: 400Mi, soft: 1200Mi, softFor: 1s, softMinAge: 0s}
)",
                                                          Haproxy().admin().ToString(),
                                                          Gce().endpoint(), Gce().token_url());
  ASSERT_OK(Installed() == config ? AwaitSpillway() : Install(config));
  Installed() = config;
}

void Traffic::Spoil() { Installed().clear(); }

std::string Traffic::Timings() const {
  return "drain: {settle: 1s, deleteAfter: 10m}\nreadiness: {noGroupAfter: 1s}";
}

std::string Deadlines::Timings() const {
  return "drain: {settle: 1s, deleteAfter: 8s, takeoverAfter: 2s}\nreadiness: {timeout: 10s, "
         "uncheckedAfter: 1s}";
}

bool Reports(const Site& site, const std::string& reason, const std::string& text) {
  return WaitUntil([&] {
    return absl::c_any_of(site.Events(reason), [&](const std::string& message) {
      return absl::StrContains(message, text);
    });
  });
}

bool BecomesIsolated(const Site& site, const Pod& pod) {
  return WaitUntil([&] {
    const PodPtr current = site.Get(pod);
    return current && podstate::IsIsolated(*current);
  });
}

bool Goes(const Site& site, const Pod& pod) {
  return WaitUntil([&] { return !site.Get(pod); });
}

kube::Response Evict(const Pod& pod, bool dry_run) {
  return Api().Evict(pod.metadata().namespace_(), pod.metadata().name(),
                     {.dry_run = dry_run, .timeout = absl::Minutes(1)});
}

SiteOptions InNeg(const std::string& group) {
  return {.arm = Arm::kService, .kind = "Pod", .annotations = NegAnnotation(group)};
}

std::string GateOf(const Site& site) {
  const PodPtr pod = GetPod(site.ns(), "web");
  const corev1::PodCondition* gate = pod ? FindCondition(*pod, podstate::kBalancerGate) : nullptr;
  return gate ? absl::StrCat(gate->status(), " ", gate->reason(), ": ", gate->message()) : "";
}

::testing::AssertionResult GateComesToSay(const Site& site, const std::string& text) {
  if (WaitUntil([&] { return absl::StrContains(GateOf(site), text); }))
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the gate says " << GateOf(site);
}

std::string AddressOf(const Site& site) {
  std::string address;
  EXPECT_TRUE(
      WaitUntil([&] { return !(address = GetPod(site.ns(), "web")->status().podip()).empty(); }));
  return address;
}

void AddBudget(const Site& site, const std::string& rule, int disruptions_allowed) {
  ASSERT_OK(
      Apply("apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\n"
            "spec: {selector: {matchLabels: {app: web}}, " +
                rule + "}",
            site.ns()));
  ASSERT_TRUE(WaitUntil([&] {
    const kube::Json status = BudgetStatus(site);
    return kube::Integer(status, "observedGeneration") > 0 &&
           status["disruptionsAllowed"] == disruptions_allowed;
  }));
}

kube::Json BudgetStatus(const Site& site) {
  return Api()
      .Get(kube::Resource{"policy/v1", "poddisruptionbudgets"}.Path(site.ns(), "web"))
      .json()["status"];
}

}  // namespace spillway::e2e

int main(int argc, char** argv) { return spillway::e2e::TestMain(argc, argv, {.nodes = 2}); }
