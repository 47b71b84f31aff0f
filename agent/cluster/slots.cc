#include "agent/cluster/slots.h"

namespace spillway::cluster {
namespace {

std::string Label(const Pod& pod, const char* key) {
  const std::string* value = FindLabel(pod, key);
  return value ? *value : "";
}

bool IsReplica(const Pod& pod) {
  return Label(pod, "app.kubernetes.io/component") == "cluster" && !IsTerminating(pod) &&
         !IsFinished(pod);
}

}  // namespace

std::vector<std::pair<PodPtr, std::string>> AssignSlots(const std::vector<PodPtr>& pods) {
  std::vector<PodPtr> a, b, unassigned;
  for (const PodPtr& pod : pods) {
    if (!IsReplica(*pod)) continue;
    const std::string slot = Label(*pod, kSlotLabel);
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

bool ShouldAnswer(const std::string& slot, const std::vector<PodPtr>& pods) {
  bool other_is_held = false;
  for (const PodPtr& pod : pods) {
    if (!IsReplica(*pod) || !IsConditionTrue(*pod, "Ready")) continue;
    const std::string held = Label(*pod, kSlotLabel);
    if (held == slot) return true;
    other_is_held |= !held.empty();
  }
  return !other_is_held;
}

}  // namespace spillway::cluster
