#include "agent/eviction/taints.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

namespace spillway::eviction {
namespace {

constexpr size_t kMostPerPlugin = 16;

bool IsName(absl::string_view text, size_t longest, absl::string_view punctuation) {
  const auto allowed = [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c);
  };
  return !text.empty() && text.size() <= longest && absl::ascii_isalnum(text.front()) &&
         absl::ascii_isalnum(text.back()) && absl::c_all_of(text, allowed);
}

}  // namespace

absl::Status CheckTaintPrefix(absl::string_view prefix) {
  if (!IsName(prefix, 253, "-.") || absl::AsciiStrToLower(prefix) != prefix) {
    return absl::InvalidArgumentError("must be a DNS name in lower case, such as spillway.dev");
  }
  if (absl::EndsWith(prefix, "kubernetes.io") || absl::EndsWith(prefix, "k8s.io")) {
    return absl::InvalidArgumentError("would remove Kubernetes' own taints; use spillway.dev");
  }
  return absl::OkStatus();
}

void ConditionLedger::See(const std::string& plugin, const sdk::Condition& condition,
                          absl::Time now, bool dry_run) {
  if (!IsName(condition.name, 63, "-_.")) return;
  auto& seen = seen_[plugin];
  for (const std::string& effect : condition.effects) {
    const auto key = std::tuple(condition.name, effect, condition.taints_node && !dry_run);
    if (IsName(effect, 63, "_/") && (seen.size() < kMostPerPlugin || seen.contains(key))) {
      seen[key] = now;
    }
  }
}

void ConditionLedger::Expire(const EvictionConfig& config, absl::Time now) {
  // A condition is seen once a round, and must not lapse between two of them.
  const absl::Duration life =
      std::max(config.condition_transition, config.period + absl::Seconds(1));
  for (auto& [plugin, seen] : seen_) {
    std::erase_if(seen, [&](const auto& entry) { return now - entry.second > life; });
  }
  std::erase_if(seen_, [](const auto& entry) { return entry.second.empty(); });
}

std::set<Taint> ConditionLedger::Taints(const EvictionConfig& config) const {
  std::set<Taint> taints;
  for (const auto& [plugin, seen] : seen_) {
    if (config.IsDryRun(plugin)) continue;
    for (const auto& [key, time] : seen) {
      const auto& [name, effect, taints_node] = key;
      if (taints_node && absl::c_linear_search(config.taint_effects, effect)) {
        taints.emplace(absl::StrCat(config.taint_prefix, "/", name), effect);
      }
    }
  }
  return taints;
}

std::set<std::string> ConditionLedger::Conditions() const {
  std::set<std::string> conditions;
  for (const auto& [plugin, seen] : seen_) {
    for (const auto& [key, time] : seen) {
      conditions.insert(absl::StrCat(std::get<0>(key), ":", std::get<1>(key)));
    }
  }
  return conditions;
}

}  // namespace spillway::eviction
