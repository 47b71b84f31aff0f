// Questions about a pod. Accessors of the generated class are lower case: pod.spec().nodename().
#pragma once

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <memory>
#include <string>
#include <vector>

#include "proto/k8s/core.pb.h"
#include "sdk/quantity.h"

namespace spillway {

namespace corev1 = ::k8s::io::api::core::v1;
namespace metav1 = ::k8s::io::apimachinery::pkg::apis::meta::v1;
using Pod = corev1::Pod;
using PodPtr = std::shared_ptr<const Pod>;

inline const std::string& Uid(const Pod& pod) { return pod.metadata().uid(); }

// "NAMESPACE/NAME".
std::string FullName(const Pod& pod);

// True if `reference` is the pod's NAME, NAMESPACE/NAME or UID.
bool IsNamed(absl::string_view reference, absl::string_view pod_namespace, absl::string_view name,
             absl::string_view uid);

// Each is null if there is none. The result lives as long as the pod.
const std::string* FindLabel(const Pod& pod, absl::string_view key);
const std::string* FindAnnotation(const Pod& pod, absl::string_view key);
const corev1::PodCondition* FindCondition(const Pod& pod, absl::string_view type);
const metav1::OwnerReference* FindController(const Pod& pod);

bool IsConditionTrue(const Pod& pod, absl::string_view type);
absl::Time ToTime(const metav1::Time& time);

bool IsTerminating(const Pod& pod);
// Succeeded or Failed.
bool IsFinished(const Pod& pod);
// Neither finished, nor being deleted with no container running.
bool IsActive(const Pod& pod);
// Static, mirror, or of system-critical priority.
bool IsCritical(const Pod& pod);
bool IsDaemonSetPod(const Pod& pod);

// Katalyst's QoS level, from the annotation katalyst.kubewharf.io/qos_level.
enum class Qos { kReclaimed, kShared, kDedicated, kSystem };
Qos QosOf(const Pod& pod);
inline bool IsReclaimed(const Pod& pod) { return QosOf(pod) == Qos::kReclaimed; }

// What the pod's spec asks for, in base units: its containers and sidecars, or its largest init
// step if that is more, plus overhead. A pod-level request replaces the containers'.
double RequestOf(const Pod& pod, absl::string_view resource);

// The same for memory, but as kubelet has granted it, wherever the status says. A resize that is
// deferred or infeasible does not count; while one is being applied, the larger request does.
Bytes MemoryRequestOf(const Pod& pod);

// terminationGracePeriodSeconds, or Kubernetes' default.
absl::Duration GraceOf(const Pod& pod);

// The runtime's IDs of the pod's containers, init and ephemeral ones too, without "containerd://".
std::vector<std::string> ContainerIds(const Pod& pod);

}  // namespace spillway
