// Merges plugins' answers into one order. Pure.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/eviction/lane.h"

namespace spillway::eviction {

// One plugin's case against one pod.
struct Charge {
  std::string plugin;
  bool builtin = false;
  sdk::Victim victim;
  // If the lane tried to kill it.
  std::optional<LocalKill> kill;
  std::shared_ptr<const sdk::Report> evidence;
};

// One charge a pod: the more urgent wins, with the shortest grace and both reasons. The more urgent
// come first. Each plugin's order is kept; between plugins, reclaimed QoS, then lower priority,
// then name decide.
std::vector<Charge> Merge(const std::vector<std::vector<Charge>>& by_plugin);

}  // namespace spillway::eviction
