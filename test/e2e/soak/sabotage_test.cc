// Each of the run's checks, shown to fail.
#include <filesystem>

#include "test/e2e/ipgc/allocators/allocators.h"
#include "test/e2e/soak/run.h"

namespace spillway::soak {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// A write that the API server takes for one of Spillway's, with a token bound to that pod.
void WriteAs(const Pod& pod, const std::string& account, const std::string& path,
             const std::string& body) {
  EXPECT_EQ(Shell("node1", R"sh(
      token=$(kubectl create token "$0" -n spillway-system --bound-object-kind Pod --bound-object-name "$1")
      curl -sS -o /dev/null --cacert "$LAB_STATE/pki/ca.crt" -H "Authorization: Bearer $token" \
        -H 'Content-Type: application/json' -d "$3" "https://127.0.0.1:6443$2")sh",
                  {account, pod.metadata().name(), path, body}),
            "");
}

TEST(Sabotage, IsNoticedByEachCheckOnTheCluster) {
  SPILLWAY_REQUIRE_LAB();
  soak::Run run;
  ASSERT_FALSE(HasFailure());
  const auto notices = [&](const char* invariant, const std::string& text) {
    return e2e::WaitUntil([&] {
      return testing::Value(run.logbook.breaches()[invariant], Contains(HasSubstr(text)));
    });
  };
  const Stage& stage = run.stage;
  WriteAs(
      *stage.PodOf("agent", "node1"), "spillway-agent",
      kube::kPods.Path(kLeakNamespace, "bystander-node1", "eviction"),
      R"({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "bystander-node1"}})");
  ASSERT_OK(e2e::SignalPod(*stage.pods.Get(kLeakNamespace, "bystander-node2"), "KILL"));
  WriteAs(*stage.PodOf("cluster", stage.LeaderNode() == "node1" ? "node2" : "node1"),
          "spillway-cluster", kube::kPods.Collection("default"), "{}");

  const PodPtr resident = stage.pods.List("default").back();
  std::filesystem::remove(absl::StrCat(e2e::kLabNetwork, "/", resident->status().podip()));
  ASSERT_OK(e2e::EditRecords(kPool, [](kube::Json& records) { records.clear(); }));

  ASSERT_OK(e2e::Kubectl({"cordon", "node1", "node2"}));
  e2e::Api().Delete(kube::kPods.Collection(run.deployment.site().ns()), {.grace_seconds = 0});

  EXPECT_TRUE(notices(kWrongVictim, "bystander on node2"));
  EXPECT_TRUE(notices(kLiveAddressFreed, "the file of resident"));
  EXPECT_TRUE(notices(kLiveAddressFreed, "the record of resident"));
  EXPECT_TRUE(notices(kBudgetOverdrawn, "left the Deployment"));
  EXPECT_TRUE(e2e::WaitUntil([&] { return !run.deployment.Served(); }));
  run.Finish(absl::Seconds(1));
  EXPECT_OK(e2e::Kubectl({"uncordon", "node1", "node2"}));
  auto breaches = run.logbook.breaches();
  EXPECT_THAT(breaches[kWrongVictim], Contains(HasSubstr("an agent sent")));
  EXPECT_THAT(breaches[kTwoLeaders], SizeIs(1));
  EXPECT_THAT(breaches[kFailedRequest], Contains(HasSubstr("the Deployment answered")));
  EXPECT_THAT(breaches[kStuck], Contains(HasSubstr("has the taint")));
  EXPECT_THAT(breaches[kStuck], Contains(HasSubstr("neither in service nor gone")));
}

TEST(Sabotage, ASteadyRiseIsGrowthAndABurstIsNot) {
  for (const auto& [measure, step] :
       {std::pair(&Usage::anonymous_kib, 1024), {&Usage::threads, 1}, {&Usage::descriptors, 1}}) {
    std::vector<Usage> rise(60), burst(60);
    for (int i = 0; i < 60; ++i) rise[i].*measure = i * step;
    burst[55].*measure = 100 * step;
    Logbook logbook;
    CheckGrowth("bursts", burst, logbook);
    EXPECT_THAT(logbook.breaches(), IsEmpty());
    CheckGrowth("rises", rise, logbook);
    EXPECT_THAT(logbook.breaches()[kGrowth], SizeIs(1));
  }
}

}  // namespace
}  // namespace spillway::soak
