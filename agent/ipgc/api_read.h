// Reads from the API server that never mistake trouble for absence.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "agent/kube/cache.h"
#include "agent/kube/client.h"

namespace spillway::ipgc {

// "PLURAL.GROUP", as a CRD is named.
std::string Qualified(const kube::Resource& resource);

// An uncached read of NAMESPACE/NAME or NAME. Nothing only for a 404 that names the object: a
// missing CRD is an error.
absl::StatusOr<std::optional<kube::Response>> ReadObject(kube::Client& client,
                                                         const kube::Resource& resource,
                                                         const std::string& key,
                                                         const char* accept);

// The same as JSON, with null for an absent object.
absl::StatusOr<kube::Json> ReadJson(kube::Client& client, const kube::Resource& resource,
                                    const std::string& key);

// OK if the cache can be read. Unavailable while it is merely waiting for the API server.
absl::Status CheckCache(const kube::Store& cache, const kube::Resource& resource);

}  // namespace spillway::ipgc
