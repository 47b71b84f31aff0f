// Pods to and from Kubernetes' JSON. Only the fields that proto/k8s declares are kept.
#pragma once

#include <absl/status/statusor.h>

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "sdk/pod.h"

namespace spillway {

// Reads a Pod, or a List or PodList of them. An error names the field.
absl::StatusOr<std::vector<Pod>> PodsFromJson(const nlohmann::json& document);

nlohmann::json PodToJson(const Pod& pod);

}  // namespace spillway
