// The webhook's Secret, as it is stored.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "agent/cluster/certificates.h"
#include "agent/kube/json.h"

namespace spillway::cluster {

struct Secret {
  std::string resource_version;
  std::string token;  // Of the secret paths. Empty if it is missing or malformed.
  Certificates certificates;
};

absl::StatusOr<std::string> NewToken();

Secret ReadSecret(const kube::Json& json);
// A merge patch, conditional on the version. It leaves keys that it does not know.
kube::Json SecretPatch(const Secret& secret);

}  // namespace spillway::cluster
