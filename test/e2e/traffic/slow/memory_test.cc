// Hard and critical evictions never wait for a drain.
#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "test/e2e/traffic/fixture/fixture.h"

namespace spillway::e2e {
namespace {

// How many deletes and evictions the API server has sent to the webhooks.
std::string Interceptions() {
  const std::string metrics = Api().Get("/metrics").body;
  std::string counts;
  for (const absl::string_view line : absl::StrSplit(metrics, '\n')) {
    if (absl::StartsWith(line, "apiserver_admission_webhook_request_total") &&
        (absl::StrContains(line, "delete.spillway.dev") ||
         absl::StrContains(line, "eviction.spillway.dev"))) {
      absl::StrAppend(&counts, line, "\n");
    }
  }
  return counts;
}

// A bare pod, which is never a soft victim, just above the hard mark.
SiteOptions Leaky(int mib_per_second) {
  return {.arm = Arm::kService,
          .kind = "Pod",
          .sidecar = absl::StrCat(R"(name: hog, image: "lab.local/hog:1", args: ["1480", ")",
                                  mib_per_second, R"(", exit])"),
          .pod_spec = "nodeName: node2"};
}

void StartSidecarsLeak(const Site& site) {
  ASSERT_TRUE(WaitUntil([&] {
    return absl::StartsWith(site.Run({"logs", "web", "-c", "hog"}).value_or(""), "ready");
  }));
  Pod hog = *site.Pods().front();
  auto& statuses = *hog.mutable_status()->mutable_containerstatuses();
  statuses.erase(
      absl::c_find_if(statuses, [](const auto& status) { return status.name() == "web"; }));
  ASSERT_OK(StartLeak(hog));
}

TEST_F(Traffic, AHardEvictionNeverReachesTheWebhooks) {
  const Site site(Leaky(40));
  ASSERT_TRUE(site.Settles(1));
  const PodPtr victim = site.Pods().front();
  const Fd request = ConnectTo(*victim);
  const std::string before = Interceptions();
  StartSidecarsLeak(site);
  ASSERT_TRUE(Goes(site, *victim));
  EXPECT_EQ(Interceptions(), before);
}

TEST_F(Traffic, HardAndCriticalEvictionsCutADrainShort) {
  for (const int mib_per_second : {40, 500}) {
    const Site site(Leaky(mib_per_second));
    ASSERT_TRUE(site.Settles(1));
    const PodPtr victim = site.Pods().front();
    const Fd request = ConnectTo(*victim);
    ASSERT_OK(Evict(*victim).status());
    ASSERT_TRUE(BecomesIsolated(site, *victim));
    StartSidecarsLeak(site);
    EXPECT_TRUE(Goes(site, *victim));
    EXPECT_TRUE(Reports(site, "EvictSucceeded"));
  }
}

}  // namespace
}  // namespace spillway::e2e
