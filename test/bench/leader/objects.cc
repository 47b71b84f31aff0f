#include "test/bench/leader/objects.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/substitute.h>

#include <nlohmann/json.hpp>

namespace spillway::bench {
namespace {

using kube::Json;

constexpr char kThen[] = "2026-01-01T00:00:00Z";

std::string NodeName(int node) { return absl::StrFormat("worker-pool-a-%05d", node); }
std::string Digest(int seed) { return absl::StrFormat("%064x", seed); }

Json Conditions(std::initializer_list<const char*> types, const char* status) {
  Json conditions = Json::array();
  for (const char* type : types) {
    conditions.push_back({{"type", type}, {"status", status}, {"lastTransitionTime", kThen}});
  }
  return conditions;
}

}  // namespace

std::string NamespaceOf(int pod) { return absl::StrCat("team-", pod % kNamespaces); }

// With no kubernetes.io/os label, so that the DaemonSet adds no pods of its own.
Json MakeNode(int node) {
  Json object = kube::ParseJson(absl::Substitute(R"({
    "metadata": {"name": "$0", "labels": {"kubernetes.io/hostname": "$0",
      "kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "standard-16",
      "topology.kubernetes.io/region": "north", "topology.kubernetes.io/zone": "north-$1"}},
    "status": {"capacity": {"cpu": "16", "memory": "64Gi", "pods": "110"},
      "allocatable": {"cpu": "15", "memory": "60Gi", "pods": "110"}}})",
                                                 NodeName(node), node % 3));
  object["status"]["conditions"] = Conditions({"Ready"}, "True");
  for (int image = 0; image < 30; ++image) {
    object["status"]["images"].push_back(
        {{"names", Json::array({"lab.local/team/app@sha256:" + Digest(image)})},
         {"sizeBytes", 100'000'000}});
  }
  return object;
}

Json MakeSpillwayNode(int node) {
  return {{"apiVersion", "spillway.dev/v1alpha1"},
          {"kind", "SpillwayNode"},
          {"metadata", {{"name", NodeName(node)}}},
          {"status",
           {{"level", "none"},
            {"plugins", Json::array({"memory-pressure-eviction-plugin"})},
            {"configHash", "0123456789ab"},
            {"version", "0.1.0"}}}};
}

Json MakePod(int pod) {
  const std::string app = absl::StrCat("storefront-", pod % 1000);
  Json object = kube::ParseJson(absl::Substitute(
      R"({
    "metadata": {"name": "$0-7d9c6b5f48-$1", "generateName": "$0-7d9c6b5f48-",
      "labels": {"app.kubernetes.io/name": "$0", "app.kubernetes.io/instance": "$0-production",
        "app.kubernetes.io/version": "1.42.0", "pod-template-hash": "7d9c6b5f48"},
      "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9090",
        "checksum/config": "$3"}},
    "spec": {"nodeName": "$2", "tolerations": [{"operator": "Exists"}],
      "volumes": [{"name": "config", "configMap": {"name": "$0"}}]},
    "status": {"phase": "Running", "hostIP": "10.0.0.1", "podIP": "10.128.$4.$5",
      "startTime": "$6"}})",
      app, pod, NodeName(pod / kPodsPerNode), Digest(pod % 1000), pod / 256, pod % 256, kThen));
  object["status"]["conditions"] = Conditions(
      {"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"},
      "True");
  for (const char* name : {"app", "proxy"}) {
    Json container = kube::ParseJson(absl::Substitute(
        R"({"name": "$0", "image": "lab.local/team/$0:1.42.0",
        "ports": [{"name": "$0", "containerPort": $1}],
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "$0"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/config"}]})",
        name, 8080 + std::string(name).size()));
    for (int i = 0; i < 8; ++i) {
      container["env"].push_back(
          {{"name", absl::StrCat("SETTING_NUMBER_", i)}, {"value", "a value of middling length"}});
    }
    object["status"]["containerStatuses"].push_back(
        {{"name", name},
         {"image", container["image"]},
         {"imageID", absl::StrCat("lab.local/team/", name, "@sha256:", Digest(1))},
         {"containerID", "containerd://" + Digest(pod)},
         {"ready", true},
         {"started", true},
         {"restartCount", 0},
         {"resources", container["resources"]},
         {"state", {{"running", {{"startedAt", kThen}}}}}});
    object["spec"]["containers"].push_back(std::move(container));
  }
  return object;
}

}  // namespace spillway::bench
