#pragma once

#include <string>

#include "agent/kube/credentials.h"

namespace spillway::kube {

// Like LoadCredentials, but for this context. An empty name means the current one.
absl::StatusOr<Credentials> LoadContext(const std::string& kubeconfig, const std::string& context);

}  // namespace spillway::kube
