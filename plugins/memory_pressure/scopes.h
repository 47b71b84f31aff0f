// Watches headroom in each scope: the node, the pods' root cgroup, and NUMA nodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/memory_pressure/config.h"
#include "plugins/memory_pressure/level.h"
#include "plugins/memory_pressure/survey.h"

namespace spillway::memory {

// What the last survey of the pods says about a scope's free memory and cache.
struct Corrections {
  // Counted there, but the kernel will not give it up.
  Bytes protected_cache;
  Bytes kernel_held;
  // On v1, the pods' kernel memory at the survey. A gain since then is not known to be cache.
  Bytes kernel = kMaxPlausibleBytes;
  // Not counted there, but it can go to swap; and how much swap was free at the survey.
  Bytes swappable;
  Bytes swap_free;
};

// `shown` is the scope's free memory and cache, and `per_cpu` the free memory that it leaves out.
Bytes TrueHeadroom(const kernel::Headroom& shown, const Corrections& corrections, Bytes swap_free,
                   Bytes per_cpu);

struct Scope {
  std::string name;
  // One of these two is set, except for the node.
  std::string cgroup;
  kernel::NodeSet numa_nodes = 0;

  // Nothing while the scope cannot be read or has no limit; its level is then none.
  std::optional<kernel::Headroom> headroom;
  Corrections corrections;
  sdk::Marks marks;
  Trace trace;
  // By its headroom; and with `level_by_stall`.
  sdk::Level level_by_marks = sdk::Level::kNone;
  sdk::Level level = sdk::Level::kNone;
  // Since when the level has been soft or worse; and hard or worse.
  absl::Time pressed_since = absl::InfiniteFuture();
  absl::Time short_since = absl::InfiniteFuture();
  // It went under `hard`, and has not yet regained that and `minimumReclaim`.
  bool reclaiming = false;

  // Stalls sets these.
  kernel::Pressure pressure;
  // Pods that are not at their own limits wait for cache that they have lost.
  bool stalled = false;
  // Since when it has done little else, or reclaim has not delivered.
  absl::Time starved_since = absl::InfiniteFuture();
  // The policy sets this, while the scope is starved and a pod is to blame.
  sdk::Level level_by_stall = sdk::Level::kNone;
};

class Scopes {
 public:
  Scopes(sdk::Host& host, kernel::Reader& reader, Problems& problems)
      : host_(host), reader_(reader), problems_(problems) {}

  // Reads each scope's headroom. This is the hot path.
  void Poll() { Read(nullptr); }
  // The same, straight after a survey of the pods, to which it adds the scopes.
  void PollAfter(Survey& survey) { Read(&survey); }
  // Sets the levels from what has been read.
  void SetLevels();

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
  void Read(Survey* survey);
  absl::StatusOr<std::optional<kernel::Headroom>> ReadShown(const Scope& scope);
  Corrections CorrectionsFor(const Scope& scope, const Survey& survey);
  void ReadZones();

  sdk::Host& host_;
  kernel::Reader& reader_;
  Problems& problems_;
  std::shared_ptr<const sdk::Roster> roster_;
  std::vector<Scope> scopes_;
  absl::Time level_since_;

  absl::Time zones_read_at_ = absl::InfinitePast();
  // The node's free memory and cache at that time.
  Bytes zones_read_with_;
  int zones_below_low_ = 0;
};

}  // namespace spillway::memory
