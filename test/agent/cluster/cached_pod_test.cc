#include "agent/cluster/cached_pod.h"

#include <nlohmann/json.hpp>

#include "agent/kube/codec.h"
#include "test/support/support.h"

namespace spillway::cluster {
namespace {

Pod Trimmed(const std::string& owner_api) {
  kube::Json json = kube::ParseJson(R"({
    "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "a": "b",
                                 "spillway.dev/deleteAt": "soon"},
                 "ownerReferences": [{"controller": true}]},
    "spec": {"readinessGates": [{"conditionType": "Initialized"}],
             "containers": [{"name": "web", "image": "web:1", "ports": [{"containerPort": 80}],
                             "resources": {"requests": {"memory": "1Gi"}}}]},
    "status": {"conditions": [{"type": "PodScheduled", "status": "True"},
                              {"type": "PodReadyToStartContainers", "status": "False"},
                              {"type": "Initialized", "status": "True"}],
               "initContainerStatuses": [{"state": {"running": {}}}],
               "containerStatuses": [{"name": "web", "containerID": "containerd://1",
                                      "state": {"terminated": {"exitCode": 1}}}]}})");
  json["metadata"]["ownerReferences"][0]["apiVersion"] = owner_api;
  Pod pod;
  kube::DecodeJson(json, pod);
  TrimForCache(pod);
  return pod;
}

TEST(CachedPod, KeepsPortsAndStatesButNotResourcesOrImages) {
  const Pod pod = Trimmed("apps/v1");
  EXPECT_EQ(pod.metadata().annotations().size(), 1);
  EXPECT_TRUE(FindAnnotation(pod, "spillway.dev/deleteAt"));
  EXPECT_FALSE(FindCondition(pod, "PodScheduled"));
  EXPECT_TRUE(FindCondition(pod, "PodReadyToStartContainers") && FindCondition(pod, "Initialized"));
  EXPECT_TRUE(pod.status().initcontainerstatuses(0).state().has_running());
  EXPECT_EQ(pod.spec().containers(0).ports(0).containerport(), 80);
  EXPECT_TRUE(pod.status().containerstatuses(0).state().has_terminated());
  EXPECT_EQ(MemoryRequestOf(pod), Bytes());
  EXPECT_EQ(pod.spec().containers(0).image(), "");
}

TEST(CachedPod, ARollingSetsPodKeepsWhatAnUpdateCompares) {
  const Pod pod = Trimmed("spillway.dev/v1alpha1");
  EXPECT_EQ(pod.metadata().annotations().size(), 2);
  EXPECT_EQ(MemoryRequestOf(pod), GiB(1));
  EXPECT_EQ(pod.spec().containers(0).image(), "web:1");
  EXPECT_THAT(ContainerIds(pod), testing::ElementsAre("1"));
}

}  // namespace
}  // namespace spillway::cluster
