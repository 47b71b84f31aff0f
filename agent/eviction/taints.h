// From plugins' conditions to taints. Pure.
#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "agent/eviction/config.h"
#include "sdk/plugin.h"

namespace spillway::eviction {

// A key and an effect.
using Taint = std::pair<std::string, std::string>;

// Refuses what is no DNS name, and prefixes under which Kubernetes keeps its own taints.
absl::Status CheckTaintPrefix(absl::string_view prefix);

// Remembers each condition until `conditionTransition` after it was last reported.
class ConditionLedger {
 public:
  // Drops an invalid name or effect, and any past 16 for one plugin. What is seen in a dry run
  // never becomes a taint, even if the dry run ends before it lapses.
  void See(const std::string& plugin, const sdk::Condition& condition, absl::Time now,
           bool dry_run = false);
  void Expire(const EvictionConfig& config, absl::Time now);

  // Leaves out plugins in dry run, and effects that the config does not allow.
  std::set<Taint> Taints(const EvictionConfig& config) const;
  // Every condition, as NAME:EFFECT.
  std::set<std::string> Conditions() const;

 private:
  // By plugin, then by name, effect, and whether it taints.
  std::map<std::string, std::map<std::tuple<std::string, std::string, bool>, absl::Time>> seen_;
};

}  // namespace spillway::eviction
