#include "agent/cluster/slots.h"

namespace spillway::cluster {

std::vector<std::pair<PodPtr, std::string>> AssignSlots(const std::vector<PodPtr>& pods) {
  const auto label = [](const PodPtr& pod, const char* key) {
    const std::string* value = FindLabel(*pod, key);
    return value ? *value : "";
  };
  std::vector<PodPtr> a, b, unassigned;
  for (const PodPtr& pod : pods) {
    if (label(pod, "app.kubernetes.io/component") != "cluster" || IsTerminating(*pod) ||
        IsFinished(*pod))
      continue;
    const std::string slot = label(pod, kSlotLabel);
    (slot == "a" ? a : slot == "b" ? b : unassigned).push_back(pod);
  }
  if (unassigned.empty() && a.empty() != b.empty()) {
    std::vector<PodPtr>& crowded = a.empty() ? b : a;
    if (crowded.size() < 2) return {};
    unassigned.push_back(crowded.back());
  }
  std::vector<std::pair<PodPtr, std::string>> writes;
  for (const PodPtr& pod : unassigned) {
    const bool first = a.size() <= b.size();
    (first ? a : b).push_back(pod);
    writes.emplace_back(pod, first ? "a" : "b");
  }
  return writes;
}

}  // namespace spillway::cluster
