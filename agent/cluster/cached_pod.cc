#include "agent/cluster/cached_pod.h"

#include <absl/strings/match.h>

#include "agent/podstate/gates.h"
#include "agent/podstate/keys.h"

namespace spillway::cluster {

void TrimForCache(Pod& pod) {
  pod.DiscardUnknownFields();
  // A second copy of the whole manifest.
  pod.mutable_metadata()->mutable_annotations()->erase(
      "kubectl.kubernetes.io/last-applied-configuration");
  const metav1::OwnerReference* owner = FindController(pod);
  if ((owner && absl::StartsWith(owner->apiversion(), "spillway.dev/")) ||
      podstate::HasGate(pod, podstate::kInPlaceGate)) {
    return;
  }

  corev1::PodSpec& spec = *pod.mutable_spec();
  spec.clear_resources();
  spec.clear_overhead();
  for (auto* containers : {spec.mutable_containers(), spec.mutable_initcontainers()}) {
    for (corev1::Container& container : *containers) {
      container.clear_resources();
      container.clear_image();
      container.clear_imagepullpolicy();
    }
  }
  corev1::PodStatus& status = *pod.mutable_status();
  for (auto* list : {status.mutable_containerstatuses(), status.mutable_initcontainerstatuses()}) {
    for (corev1::ContainerStatus& container : *list) {
      container.clear_resources();
      container.clear_image();
      container.clear_imageid();
      container.clear_containerid();
      container.clear_laststate();
    }
  }
}

}  // namespace spillway::cluster
