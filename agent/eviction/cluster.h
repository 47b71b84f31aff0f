// The eviction module's edge: an API server, or in standalone mode the machine itself.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "agent/eviction/taints.h"
#include "sdk/builtin.h"
#include "sdk/round.h"

namespace spillway::eviction {

struct Removal {
  uint64_t id = 0;
  PodPtr pod;
  std::string cgroup;
  // kEmergency: its containers are dead already, and no budget may keep it.
  sdk::Urgency urgency = sdk::Urgency::kForced;
  absl::Duration grace;
  // Delete it, rather than ask for an Eviction.
  bool deletion = false;
  std::string reason;
};

struct Reply {
  enum class Kind {
    kEvicted,
    kDeleted,
    // The pod that we meant no longer exists.
    kGone,
    // A disruption budget does not allow it now.
    kRefused,
    kForbidden,
    kFailed,
    // Standalone mode, after kEvicted: its processes have ended, and any now are a new run.
    kEnded,
  };
  Kind kind = Kind::kFailed;
  std::string message;
  std::optional<absl::Duration> retry_after;
};

// An Event.
struct Notice {
  // Null for the node.
  PodPtr pod;
  bool warning = false;
  std::string reason;
  std::string message;
  // It is also recorded on the pod's workload, which outlives the pod.
  bool on_owner = false;
};

struct NodeFacts {
  absl::StatusOr<std::optional<sdk::Supply>> custom_supply = std::nullopt;
  sdk::Supply allocatable;
  bool breaker_open = false;

  bool operator==(const NodeFacts&) const = default;
};

// Any thread may call it.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Blocks, and calls `reply` at least once.
  virtual void Remove(const Removal& removal, const std::function<void(Reply)>& reply) = 0;
  // Does not block.
  virtual void Record(const Notice& /*notice*/) {}
  // Blocks. Makes these the only taints under the prefixes, writing only if they are not.
  virtual absl::Status SetTaints(const std::set<std::string>& /*prefixes*/,
                                 const std::set<Taint>& /*taints*/) {
    return absl::OkStatus();
  }
  // From caches. One thread calls it. `wants_supply`: some pod here is of reclaimed QoS.
  virtual NodeFacts Facts(bool /*wants_supply*/) { return {}; }
  // Makes blocked calls, and all later ones, return soon.
  virtual void Interrupt() = 0;
};

}  // namespace spillway::eviction
