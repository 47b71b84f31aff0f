// The leader's memory beside kube-controller-manager's, as the real API server fills with pods and
// nodes. usage: test_bench_leader [NODES]
#include <absl/time/clock.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "sdk/file.h"
#include "sdk/status_macros.h"
#include "test/bench/leader/objects.h"
#include "test/bench/race/api_meter.h"
#include "test/bench/support/lab_main.h"
#include "test/e2e/leak/leak.h"

namespace spillway::bench {
namespace {

using e2e::Api;

absl::Status CreateWithStatus(const kube::Resource& resource, const std::string& ns,
                              const kube::Json& object) {
  SPILLWAY_RETURN_IF_ERROR(Api().Create(resource.Collection(ns), object).status());
  return Api()
      .Patch(resource.Path(ns, kube::Text(object, "metadata.name"), "status"), kube::kMergePatch,
             {{"status", object["status"]}})
      .status();
}

absl::Status AddNode(int node) {
  SPILLWAY_RETURN_IF_ERROR(CreateWithStatus(kube::kNodes, "", MakeNode(node)));
  SPILLWAY_RETURN_IF_ERROR(CreateWithStatus(kube::kSpillwayNodes, "", MakeSpillwayNode(node)));
  for (int pod = node * kPodsPerNode; pod < (node + 1) * kPodsPerNode; ++pod) {
    SPILLWAY_RETURN_IF_ERROR(CreateWithStatus(kube::kPods, NamespaceOf(pod), MakePod(pod)));
  }
  return absl::OkStatus();
}

absl::Status AddNodes(int first, int end) {
  std::atomic<int> next = first;
  std::vector<absl::Status> outcomes(4);
  std::vector<std::jthread> threads;
  threads.reserve(outcomes.size());
  for (absl::Status& outcome : outcomes) {
    threads.emplace_back([&] {
      for (int node = next++; node < end && outcome.ok(); node = next++) outcome = AddNode(node);
    });
  }
  threads.clear();
  for (const absl::Status& outcome : outcomes) SPILLWAY_RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

absl::Status Measure(const std::string& how, int nodes) {
  constexpr absl::Duration kIdle = absl::Seconds(20);
  SPILLWAY_ASSIGN_OR_RETURN(const std::string peer_pid,
                            ReadFile("/run/kube-controller-manager.pid"));
  const int pid = e2e::Container(e2e::LeaderPod()).pid();
  const Requests requests = RequestsOf("cluster");
  const Footprint before = FootprintOf(pid);
  absl::SleepFor(kIdle);
  const Footprint leader = FootprintOf(pid), peer = FootprintOf(std::stoi(peer_pid));
  const Requests made = RequestsOf("cluster") - requests;
  Record(
      "leader",
      {{"cacheFilledBy", how},
       {"nodes", nodes},
       {"pods", nodes * kPodsPerNode},
       {"residentMiB", InMiB(leader.resident)},
       {"peakMiB", InMiB(leader.peak)},
       {"controllerManagerMiB", InMiB(peer.resident)},
       {"ratio", Rounded(leader.resident.real() / peer.resident.real())},
       {"percentOfCore", Rounded(100 * absl::FDivDuration(leader.cpu - before.cpu, kIdle))},
       {"requestsPerSecond", Rounded((made.reads + made.writes) / absl::ToDoubleSeconds(kIdle))}});
  return absl::OkStatus();
}

absl::Status Run(int nodes) {
  SPILLWAY_RETURN_IF_ERROR(StartApiMeter());
  for (int i = 0; i < kNamespaces; ++i)
    SPILLWAY_RETURN_IF_ERROR(
        Api()
            .Create(kube::kNamespaces.Collection(), {{"metadata", {{"name", NamespaceOf(i)}}}})
            .status());
  SPILLWAY_RETURN_IF_ERROR(e2e::Install());
  for (int i = 0; i < kNamespaces; ++i)
    SPILLWAY_RETURN_IF_ERROR(e2e::CreateNamespace(NamespaceOf(i)));
  int made = 0;
  for (const int size : {0, nodes / 10, nodes / 2, nodes}) {
    SPILLWAY_RETURN_IF_ERROR(AddNodes(std::exchange(made, size), size));
    SPILLWAY_RETURN_IF_ERROR(Measure("watch", size));
  }
  const auto list =
      Api().Get(kube::kPods.Collection(NamespaceOf(0)) + "?limit=10", kube::kProtobuf);
  Record("wire", {{"bytesPerPod", list.body.size() / 10}});

  // New replicas, which list it all at once.
  const Requests before = RequestsOf("cluster");
  const std::string selector = "app.kubernetes.io/component=cluster";
  SPILLWAY_RETURN_IF_ERROR(
      e2e::Kubectl({"delete", "pods", "-n", e2e::kSystemNamespace, "-l", selector}).status());
  if (!e2e::WaitUntil(
          [] { return e2e::LeaderPod() && IsConditionTrue(*e2e::LeaderPod(), "Ready"); })) {
    return absl::DeadlineExceededError("no new leader");
  }
  SPILLWAY_RETURN_IF_ERROR(Measure("list", nodes));
  Record("restart", {{"readsByBothReplicas", (RequestsOf("cluster") - before).reads}});
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  using namespace spillway::bench;
  // The nodes send no heartbeats, and must not be given up for dead.
  return LabMain(argc, argv,
                 {.settings = {{"LAB_SYSTEM_MIB", "8192"},
                               {"LAB_CONTROLLER_EXTRA", "--node-monitor-grace-period=2h"}}},
                 [&] { return Run(CountArgument(argc, argv, 500)); });
}
