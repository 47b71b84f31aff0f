// The installation that this program's tests share.
#pragma once

#include <absl/strings/substitute.h>

#include <filesystem>
#include <fstream>

#include "test/e2e/leak/leak.h"
#include "test/e2e/support/lab.h"

namespace spillway::e2e {

inline constexpr char kConfig[] = R"(
breaker: {closeAfter: 1s, expireAfter: 4s}
eviction:
  period: 1s
  conditionTransition: 3s
  memory: {hard: 300Mi}
  reclaimed: {grace: 1s, tolerance: {resource.katalyst.kubewharf.io/reclaimed_millicpu: 1}}
)";
inline constexpr char kNs[] = "default";
inline constexpr absl::Duration kPatience = absl::Minutes(1);

inline std::string Get(const std::string& object, const std::string& path) {
  return Kubectl({"get", object, "-o", "jsonpath={" + path + "}"}).value_or("");
}

class Eviction : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    static const absl::Status kInstalled = Install(kConfig);
    ASSERT_OK(kInstalled);
  }
  void TearDown() override {
    if (!HasFailure()) EXPECT_OK(RemovePods(kNs));
  }
};

// Every leak has a neighbour that is over its request too, so only growth tells them apart.
class Leak : public Eviction, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    SPILLWAY_REQUIRE_LAB();
    if (!GetPod("neighbours", "bystander")) {
      ASSERT_OK(CreateNamespace("neighbours"));
      ASSERT_OK(
          StartHog({.name = "bystander", .ns = "neighbours", .start_mib = 100, .request = "64Mi"}));
    }
    bystander_.emplace(GetPod("neighbours", "bystander"));
    ooms_.emplace();
  }
  void TearDown() override {
    if (!bystander_) return;
    EXPECT_EQ(ooms_->Count(), 0);
    EXPECT_FALSE(bystander_->AwaitExit({}));
    EXPECT_FALSE(IsTerminating(*GetPod("neighbours", "bystander")));
    Eviction::TearDown();
  }

  static bool AwaitGone(const std::string& name) {
    return WaitUntil([&] { return !GetPod(kNs, name); });
  }
  static bool AwaitEvent(const std::string& reason, const std::string& name,
                         const std::string& text) {
    return WaitUntil(
        [&] {
          return testing::Matches(testing::Contains(testing::HasSubstr(text)))(
              EventMessages(kNs, reason, name));
        },
        kPatience);
  }
  static absl::Status Protect(const std::string& name) {
    const absl::Status applied = Apply(
        absl::Substitute("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: $0},"
                         " spec: {minAvailable: 1, selector: {matchLabels: {app: $0}}}}",
                         name));
    EXPECT_TRUE(WaitUntil([&] { return Get("pdb/" + name, ".status.currentHealthy") == "1"; }));
    return applied;
  }

  // A new agent has seen nobody grow, so it is the mark that moves: to 150Mi above the headroom.
  static void RaiseHardMark(const std::string& known_pod) {
    // With a file in the folder's place, the old agent cannot hand on what it has learned.
    const std::string learned = "/var/lib/spillway/learned";
    ASSERT_TRUE(WaitUntil([&] {
      std::error_code busy;
      std::filesystem::remove_all(learned, busy);
      return std::ofstream(learned).good();
    }));
    ASSERT_OK(
        Kubectl({"-n", kSystemNamespace, "delete", "pod", AgentPod("node1")->metadata().name()}));
    ASSERT_TRUE(WaitUntil([&] {
      return AgentPod("node1") && AskAgent({"explain", known_pod}).contains("ranking");
    }));
    ASSERT_TRUE(std::filesystem::remove(learned));
    ASSERT_OK(SetHostConfig(
        absl::Substitute("eviction: {memory: {hard: $0}}", (PodsHeadroom() + MiB(150)).count())));
  }

 private:
  std::optional<Container> bystander_;
  std::optional<PodsOomCounter> ooms_;
};

}  // namespace spillway::e2e
