#include "plugins/memory_pressure/kernel_memory.h"

#include <algorithm>

namespace spillway::memory {

void KernelMemory::Apportion(Survey& survey, const kernel::Meminfo& node) {
  if (node.kernel_held == Bytes()) return;
  absl::erase_if(pods, [&](const auto& item) { return !survey.pods.contains(item.first); });
  absl::flat_hash_map<Key, Bytes> gains;
  Bytes all, held, gained, cache_dropped;
  for (const auto& [key, sample] : survey.pods) {
    if (sample.kernel == Bytes() && !pods.contains(key)) continue;
    OfPod& pod = pods[key];
    const Bytes change = sample.measured ? sample.kernel - pod.all : Bytes();
    if (change > Bytes()) {
      gained += gains[key] = change;
    } else {
      // In doubt, what it let go of was the part that counts against it.
      cache_dropped -= std::min(Bytes(), pod.held + change);
      pod.held = std::max(Bytes(), pod.held + change);
    }
    all += pod.all += change;
    held += pod.held;
  }

  least_held = std::min(least_held, node.kernel_held);
  Bytes newly_held;
  if (node_cache) {
    const Bytes cache_made = std::max(Bytes(), node.kernel_cache - *node_cache + cache_dropped);
    newly_held = std::min(gained - cache_made, node.kernel_held - least_held - held);
  }
  node_cache = node.kernel_cache;
  // The pods cannot have more cache than the whole node.
  newly_held = std::clamp(std::max(newly_held, all - node.kernel_cache - held), Bytes(), gained);
  for (const auto& [key, gain] : gains) {
    pods[key].held += Bytes(static_cast<int64_t>(gain.real() * newly_held.real() / gained.real()));
  }

  for (const auto& [key, pod] : pods) {
    Sample& sample = survey.pods.at(key);
    sample.usage += pod.held - std::exchange(sample.kernel_held, pod.held);
  }
}

}  // namespace spillway::memory
