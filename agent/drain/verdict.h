// The leader's rule for when a draining pod is clear.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/traffic/cluster_traffic.h"

namespace spillway::drain {

// The pods that an EndpointSlice shows as serving: names by UID.
struct Slice {
  std::string ns;
  std::string service;
  std::map<std::string, std::string> serving;
};

Slice ReadSlice(const kube::Json& json);

struct Evidence {
  traffic::Exposure exposure;
  // One for each of the exposure's memberships; empty until the balancers have been asked.
  std::vector<std::optional<traffic::Reading>> readings;
  std::vector<std::shared_ptr<const Slice>> slices;  // The namespace's.
};

podstate::DrainVerdict Judge(const Pod& pod, const podstate::Drain& drain, const Evidence& evidence,
                             absl::Time now);

}  // namespace spillway::drain
