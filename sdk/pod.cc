#include "sdk/pod.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <optional>

namespace spillway {
namespace {

constexpr int32_t kSystemCriticalPriority = 2'000'000'000;

template <typename Map>
const typename Map::mapped_type* Find(const Map& map, absl::string_view key) {
  if (map.empty()) return nullptr;
  const auto found = map.find(std::string(key));
  return found == map.end() ? nullptr : &found->second;
}

template <typename Map>
double Amount(const Map& quantities, absl::string_view resource) {
  const auto* quantity = Find(quantities, resource);
  return quantity ? std::max(0.0, ParseQuantity(quantity->string()).value_or(0)) : 0;
}

// `amount_of` gives one container's share.
double SumOverContainers(const Pod& pod,
                         absl::FunctionRef<double(const corev1::Container&)> amount_of) {
  double running = 0;
  double largest_init_step = 0;
  for (const auto& container : pod.spec().initcontainers()) {
    const double amount = amount_of(container);
    largest_init_step = std::max(largest_init_step, running + amount);
    if (container.restartpolicy() == "Always") running += amount;
  }
  for (const auto& container : pod.spec().containers()) running += amount_of(container);
  return std::max(running, largest_init_step);
}

// Of a container's status or a pod's. kubelet reports what it has admitted as allocatedResources,
// and what it has applied as resources. Until they agree, the pod may rely on either.
template <typename Status>
std::optional<double> GrantedMemory(const Status& status, bool resize_pending) {
  const bool empty = status.allocatedresources().empty() && status.resources().requests().empty();
  // Saying "no requests" looks like saying nothing, unless a resize is known to be waiting.
  if (empty && !(resize_pending && status.has_resources())) return std::nullopt;
  return std::max(Amount(status.allocatedresources(), "memory"),
                  Amount(status.resources().requests(), "memory"));
}

double GrantedMemory(const Pod& pod) {
  const bool resize_pending = IsConditionTrue(pod, "PodResizePending");
  if (Find(pod.spec().resources().requests(), "memory")) {
    // A pod's status, unlike its spec, includes the overhead.
    const double granted = GrantedMemory(pod.status(), resize_pending).value_or(0);
    return granted > 0 ? granted : RequestOf(pod, "memory");
  }
  absl::flat_hash_map<absl::string_view, std::optional<double>> granted;
  for (const auto* statuses :
       {&pod.status().containerstatuses(), &pod.status().initcontainerstatuses()}) {
    for (const auto& status : *statuses) {
      granted[status.name()] = GrantedMemory(status, resize_pending);
    }
  }
  return Amount(pod.spec().overhead(), "memory") +
         SumOverContainers(pod, [&](const corev1::Container& container) {
           return granted[container.name()].value_or(
               Amount(container.resources().requests(), "memory"));
         });
}

}  // namespace

std::string FullName(const Pod& pod) {
  return absl::StrCat(pod.metadata().namespace_(), "/", pod.metadata().name());
}

bool IsNamed(absl::string_view reference, absl::string_view pod_namespace, absl::string_view name,
             absl::string_view uid) {
  return reference == name || reference == uid ||
         reference == absl::StrCat(pod_namespace, "/", name);
}

const std::string* FindLabel(const Pod& pod, absl::string_view key) {
  return Find(pod.metadata().labels(), key);
}

const std::string* FindAnnotation(const Pod& pod, absl::string_view key) {
  return Find(pod.metadata().annotations(), key);
}

const corev1::PodCondition* FindCondition(const Pod& pod, absl::string_view type) {
  for (const auto& condition : pod.status().conditions()) {
    if (condition.type() == type) return &condition;
  }
  return nullptr;
}

const metav1::OwnerReference* FindController(const Pod& pod) {
  for (const auto& owner : pod.metadata().ownerreferences()) {
    if (owner.controller()) return &owner;
  }
  return nullptr;
}

bool IsConditionTrue(const Pod& pod, absl::string_view type) {
  const corev1::PodCondition* condition = FindCondition(pod, type);
  return condition && condition->status() == "True";
}

absl::Time ToTime(const metav1::Time& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

bool IsTerminating(const Pod& pod) { return pod.metadata().has_deletiontimestamp(); }

bool IsFinished(const Pod& pod) {
  return pod.status().phase() == "Succeeded" || pod.status().phase() == "Failed";
}

bool IsActive(const Pod& pod) {
  const auto running = [](const corev1::ContainerStatus& c) { return c.state().has_running(); };
  if (IsFinished(pod)) return false;
  return !IsTerminating(pod) || absl::c_any_of(pod.status().containerstatuses(), running) ||
         absl::c_any_of(pod.status().initcontainerstatuses(), running);
}

bool IsCritical(const Pod& pod) {
  // Static pods are seen through their mirrors. Any owner can write kubelet's config.source
  // annotation, so it proves nothing; kubelet never runs a pod that forges the mirror annotation.
  return pod.spec().priority() >= kSystemCriticalPriority ||
         FindAnnotation(pod, "kubernetes.io/config.mirror") != nullptr;
}

bool IsDaemonSetPod(const Pod& pod) {
  const metav1::OwnerReference* controller = FindController(pod);
  return controller && controller->kind() == "DaemonSet";
}

Qos QosOf(const Pod& pod) {
  const std::string* level = FindAnnotation(pod, "katalyst.kubewharf.io/qos_level");
  if (!level) return Qos::kShared;
  if (*level == "reclaimed_cores") return Qos::kReclaimed;
  if (*level == "dedicated_cores") return Qos::kDedicated;
  return *level == "system_cores" ? Qos::kSystem : Qos::kShared;
}

double RequestOf(const Pod& pod, absl::string_view resource) {
  const double overhead = Amount(pod.spec().overhead(), resource);
  if (Find(pod.spec().resources().requests(), resource)) {
    return overhead + Amount(pod.spec().resources().requests(), resource);
  }
  return overhead + SumOverContainers(pod, [&](const corev1::Container& container) {
           return Amount(container.resources().requests(), resource);
         });
}

Bytes MemoryRequestOf(const Pod& pod) {
  return Bytes(static_cast<int64_t>(std::min(GrantedMemory(pod), kMaxPlausibleBytes.real())));
}

absl::Duration GraceOf(const Pod& pod) {
  return absl::Seconds(pod.spec().has_terminationgraceperiodseconds()
                           ? pod.spec().terminationgraceperiodseconds()
                           : 30);
}

std::vector<std::string> ContainerIds(const Pod& pod) {
  std::vector<std::string> ids;
  for (const auto* statuses :
       {&pod.status().containerstatuses(), &pod.status().initcontainerstatuses(),
        &pod.status().ephemeralcontainerstatuses()}) {
    for (const auto& status : *statuses) {
      const std::string& id = status.containerid();
      if (!id.empty()) ids.push_back(id.substr(id.rfind('/') + 1));
    }
  }
  return ids;
}

}  // namespace spillway
