// Watches headroom in each scope: the node, the pods' root cgroup, and NUMA nodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/memory_pressure/config.h"
#include "plugins/memory_pressure/level.h"
#include "plugins/memory_pressure/survey.h"

namespace spillway::memory {

struct Scope {
  std::string name;
  // One of these two is set, except for the node.
  std::string cgroup;
  kernel::NodeSet numa_nodes = 0;

  // Nothing while the scope cannot be read or has no limit; its level is then none.
  std::optional<kernel::Headroom> headroom;
  sdk::Marks marks;
  Trace trace;
  sdk::Level level = sdk::Level::kNone;
  // Since when the level has been soft or worse.
  absl::Time pressed_since = absl::InfiniteFuture();
  // It went under `hard`, and has not yet regained that and `minimumReclaim`.
  bool reclaiming = false;

  kernel::Pressure pressure;
  // The scope as a whole is short of cache, and its pods are waiting for it.
  bool stalled = false;
};

class Scopes {
 public:
  Scopes(sdk::Host& host, kernel::Reader& reader, Problems& problems)
      : host_(host), reader_(reader), problems_(problems) {}

  // Reads each scope's headroom. This is the hot path.
  void Poll();
  // Reads what changes slowly: watermarks, stalls, kswapd. It uses a fresh survey of the pods.
  void ReadSlowSigns(const Survey& survey);

  // The worst first.
  std::vector<Scope*> ByUrgency();
  sdk::Level level() const;
  // The soonest of the scopes' forecasts.
  absl::Duration UntilCrossing() const;
  // How long it is safe not to poll.
  absl::Duration Interval() const;

  void AddTo(sdk::Report& report) const;

 private:
  void FollowRoster();
  absl::StatusOr<std::optional<kernel::Headroom>> Read(const Scope& scope);
  double UnconfinedRefaults(const Survey& survey, double seconds);

  sdk::Host& host_;
  kernel::Reader& reader_;
  Problems& problems_;
  std::shared_ptr<const sdk::Roster> roster_;
  std::vector<Scope> scopes_;
  absl::Time level_since_;

  absl::Time zones_read_at_ = absl::InfinitePast();
  int zones_below_low_ = 0;
  absl::Time activity_read_at_ = absl::InfinitePast();
  std::optional<kernel::Activity> activity_;
  double kswapd_rate_ = 0;
  double refault_rate_ = 0;
  absl::flat_hash_map<Key, int64_t> refaults_;
};

}  // namespace spillway::memory
