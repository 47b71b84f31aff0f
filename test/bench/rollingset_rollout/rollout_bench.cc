// An image change of 20 pods, as a RollingSet and as a Deployment: 25% unavailable and no surge.
#include <absl/algorithm/container.h>
#include <absl/strings/str_format.h>

#include "agent/kube/informer.h"
#include "agent/podstate/gates.h"
#include "sdk/loop.h"
#include "sdk/status_macros.h"
#include "test/bench/support/lab_main.h"
#include "test/e2e/rollingset/workload/workload.h"
#include "test/e2e/support/lab.h"
#include "test/e2e/traffic/site/site.h"

namespace spillway::e2e {
namespace {

constexpr int kReplicas = 20;

constexpr char kWarming[] = R"(volumes: [{name: cache, emptyDir: {}}],
    initContainers: [{name: warm, image: "lab.local/busybox:1",
      command: [sh, -c, "sleep 5; echo warm >/cache/state"],
      volumeMounts: [{name: cache, mountPath: /cache}]}])";

// Until every pod that is not terminating runs the workload's image, and is Ready.
absl::Status Reach(const Workload& web, const kube::Cache<Pod>& pods) {
  SPILLWAY_RETURN_IF_ERROR(web.Apply());
  const bool reached = test::Eventually(
      [&] {
        std::vector<PodPtr> live = pods.List();
        std::erase_if(live, [](const PodPtr& pod) { return IsTerminating(*pod); });
        return live.size() == kReplicas && absl::c_all_of(live, [&](const PodPtr& pod) {
                 return pod->spec().containers(0).image() == web.image && podstate::IsReady(*pod);
               });
      },
      absl::Minutes(5));
  return reached ? absl::OkStatus() : absl::DeadlineExceededError(web.kind + " did not roll out");
}

struct Result {
  double seconds;
  Tally tally;
};

absl::StatusOr<Result> Roll(const std::string& kind, bool warming, bool balanced) {
  static int count = 0;
  Workload web = {.kind = kind,
                  .replicas = kReplicas,
                  .spec = "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}}",
                  .pod = warming ? kWarming : ""};
  std::optional<Site> site;
  web.ns =
      balanced ? site.emplace(SiteOptions{.replicas = 0}).ns() : absl::StrCat("bench", count++);
  if (!site) SPILLWAY_RETURN_IF_ERROR(CreateNamespace(web.ns));
  const kube::Informer<Pod> pods(Api(), {.resource = kube::kPods, .ns = web.ns},
                                 kube::FromProtobuf<Pod>());
  SPILLWAY_RETURN_IF_ERROR(Reach(web, pods));
  if (site && !site->Settles(kReplicas)) return absl::DeadlineExceededError("HAProxy lacks pods");
  std::optional<Load> load;
  if (site) load.emplace(site->port(), false);

  web.image = kSecondImage;
  const absl::Time began = SteadyNow();
  SPILLWAY_RETURN_IF_ERROR(Reach(web, pods));
  Result result = {absl::ToDoubleSeconds(SteadyNow() - began), load ? load->Finish() : Tally()};

  SPILLWAY_RETURN_IF_ERROR(Kubectl({"delete", "-n", web.ns, kind, "web", "--wait=false"}).status());
  if (!WaitUntil([&] { return pods.size() == 0; })) return absl::DeadlineExceededError("pods stay");
  return result;
}

absl::Status Measure() {
  if (!InLab()) return absl::FailedPreconditionError("needs the lab's images");
  SPILLWAY_RETURN_IF_ERROR(TagSecondImage());
  SPILLWAY_RETURN_IF_ERROR(Install(absl::StrFormat(
      "drain: {settle: 1s}\nbalancers: {haproxy: {address: '%s'}}", Haproxy().admin().ToString())));
  for (const bool balanced : {false, true}) {
    for (const bool warming : {false, true}) {
      SPILLWAY_ASSIGN_OR_RETURN(const Result ours, Roll("RollingSet", warming, balanced));
      SPILLWAY_ASSIGN_OR_RETURN(const Result peer, Roll("Deployment", warming, balanced));
      absl::PrintF("%s pods%s: RollingSet %.1f s, Deployment %.1f s, %.2f times as fast\n",
                   warming ? "warming" : "bare", balanced ? " behind HAProxy" : "", ours.seconds,
                   peer.seconds, peer.seconds / ours.seconds);
      if (balanced) {
        absl::PrintF("  failed requests: %d of %d, and %d of %d\n", ours.tally.failed,
                     ours.tally.sent, peer.tally.failed, peer.tally.sent);
      }
      std::fflush(stdout);
    }
  }
  absl::PrintF("targets, with no balancer: 1 time as fast with bare pods, 2 with warming ones\n");
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::e2e

int main(int argc, char** argv) {
  return spillway::bench::LabMain(argc, argv, {}, spillway::e2e::Measure);
}
