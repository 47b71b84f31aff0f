#include "plugins/resources/resources_plugin.h"

#include <algorithm>

#include "sdk/status_macros.h"

namespace spillway::resources {
namespace {

constexpr Metric kPodCount = {"spillway_eviction_pod_count",
                              "Pods whose requests a resources plugin adds up."};
constexpr Metric kPodResource = {"spillway_eviction_pod_resource",
                                 "Supply (allocatable), demand (used) and each pod's request."};
constexpr Metric kEmptySupply = {"spillway_eviction_get_resource_empty_total",
                                 "Rounds in which a resources plugin found no supply."};

}  // namespace

void ResourcesEvictionPlugin::UpdateEvictionThreshold(Tolerances tolerances) {
  absl::MutexLock lock(&mutex_);
  tolerances_ = std::move(tolerances);
}

double ResourcesEvictionPlugin::ToleranceOf(const std::string& resource) const {
  absl::MutexLock lock(&mutex_);
  const auto found = tolerances_.find(resource);
  return found == tolerances_.end() ? 1 : found->second;
}

bool ResourcesEvictionPlugin::Counts(const Pod& pod) const {
  return definition_.filter(pod) && !host_.View().flights.contains(Uid(pod));
}

absl::StatusOr<sdk::Threshold> ResourcesEvictionPlugin::ThresholdMet(const sdk::Pods&) {
  // Pods that may not be evicted use up the supply all the same.
  std::vector<const Pod*> pods;
  for (const sdk::KnownPod& known : host_.View().roster->pods) {
    if (known.active && Counts(*known.pod)) pods.push_back(known.pod.get());
  }
  Metrics& metrics = host_.GetMetrics();
  const Metrics::Labels own = {{"pluginName", definition_.name}};
  metrics.Set(kPodCount, own, static_cast<double>(pods.size()));
  metrics.Forget(kPodResource, own);
  if (pods.empty()) return sdk::Threshold{};

  SPILLWAY_ASSIGN_OR_RETURN(const sdk::Supply supply, definition_.supply());
  if (supply.empty()) metrics.Count(kEmptySupply, own);
  sdk::Threshold first;
  for (const auto& entry : supply) {
    const std::string& resource = entry.first;
    double demand = 0;
    for (const Pod* pod : pods) {
      const double request = definition_.request(*pod, resource);
      if (request <= 0) continue;
      demand += request;
      metrics.Set(kPodResource,
                  {{"pluginName", definition_.name},
                   {"resource", resource},
                   {"type", "pod"},
                   {"namespace", pod->metadata().namespace_()},
                   {"name", pod->metadata().name()}},
                  request);
    }
    for (const auto& [type, value] : {std::pair{"allocatable", entry.second}, {"used", demand}}) {
      metrics.Set(kPodResource,
                  {{"pluginName", definition_.name}, {"resource", resource}, {"type", type}},
                  value);
    }

    const double threshold = entry.second * ToleranceOf(resource);
    const bool skipped = entry.second <= 0 && settings_.skip_zero.contains(resource);
    if (first.met == sdk::Met::kNot && !skipped && demand > 0 && demand > threshold) {
      first = {.met = sdk::Met::kHard,
               .scope = resource,
               .threshold = threshold,
               .observed = demand,
               .greater_than = true,
               .delay = settings_.tolerated_for};
    }
  }
  return first;
}

absl::StatusOr<sdk::Targets> ResourcesEvictionPlugin::GetTopEvictionPods(
    const sdk::TopRequest& request) {
  std::vector<std::pair<double, const Pod*>> ranked;
  for (const PodPtr& pod : request.pods) {
    if (!Counts(*pod)) continue;
    const double amount = definition_.request(*pod, request.scope);
    if (amount > 0) ranked.emplace_back(amount, pod.get());
  }
  std::sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : FullName(*a.second) < FullName(*b.second);
  });
  ranked.resize(std::min(ranked.size(), request.top_n));
  sdk::Targets targets = {.grace = settings_.grace};
  for (const auto& [amount, pod] : ranked) targets.pods.push_back({Uid(*pod)});
  return targets;
}

}  // namespace spillway::resources
