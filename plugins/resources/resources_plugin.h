// Evicts while a class of pods requests more of a resource than the node supplies.
#pragma once

#include <absl/synchronization/mutex.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sdk/builtin.h"

namespace spillway::resources {

// Demand may be this multiple of supply; 1 for a resource that is not listed.
using Tolerances = std::map<std::string, double>;

struct Settings {
  // Resources that are passed over while their supply is zero or less.
  std::set<std::string> skip_zero;
  // How long demand must stay too high.
  absl::Duration tolerated_for;
  std::optional<absl::Duration> grace;
};

class ResourcesEvictionPlugin : public sdk::Builtin {
 public:
  struct Definition {
    std::string name;
    std::function<absl::StatusOr<sdk::Supply>()> supply;
    std::function<bool(const Pod&)> filter;
    std::function<double(const Pod&, absl::string_view resource)> request = RequestOf;
  };

  ResourcesEvictionPlugin(sdk::Host& host, Definition definition)
      : host_(host), definition_(std::move(definition)) {}

  // Replaces every tolerance. Any thread may call it.
  void UpdateEvictionThreshold(Tolerances tolerances);
  void UpdateSettings(Settings settings) { settings_ = std::move(settings); }

  absl::StatusOr<sdk::Threshold> ThresholdMet(const sdk::Pods& pods) override;
  absl::StatusOr<sdk::Targets> GetTopEvictionPods(const sdk::TopRequest& request) override;

 private:
  double ToleranceOf(const std::string& resource) const;
  bool Counts(const Pod& pod) const;

  sdk::Host& host_;
  const Definition definition_;
  Settings settings_;
  mutable absl::Mutex mutex_;
  Tolerances tolerances_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace spillway::resources
