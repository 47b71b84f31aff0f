// The resources plugin for pods of Katalyst's reclaimed QoS.
#pragma once

#include <memory>

#include "plugins/resources/resources_plugin.h"

namespace spillway::resources {

inline constexpr char kReclaimedPlugin[] = "reclaimed-resource-pressure-eviction-plugin";
inline constexpr char kReclaimedCpu[] = "resource.katalyst.kubewharf.io/reclaimed_millicpu";
inline constexpr char kReclaimedMemory[] = "resource.katalyst.kubewharf.io/reclaimed_memory";

struct ReclaimedConfig {
  Tolerances tolerance = {{kReclaimedCpu, 5}, {kReclaimedMemory, 5}};
  absl::Duration tolerated_for;
  std::optional<absl::Duration> grace = absl::Seconds(60);
  std::vector<std::string> skip_zero;
  sdk::Supply supply;

  void Describe(Fields& fields);
};

std::unique_ptr<sdk::Builtin> MakeReclaimedPlugin(sdk::Host& host);

}  // namespace spillway::resources
