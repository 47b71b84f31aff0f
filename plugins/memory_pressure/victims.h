// Whom the headroom policy takes from one scope. Pure.
#pragma once

#include <string>
#include <vector>

#include "sdk/builtin.h"
#include "sdk/report.h"

namespace spillway::memory {

enum class Departure {
  kStaying,
  // Already chosen or terminating, but its memory will not come back soon enough to count on.
  kLeaving,
  // Its memory counts as free.
  kCredited,
  // Its memory should have come back, and has not.
  kOverdue,
};

// One pod, as the rule sees it.
struct Consumer {
  const sdk::KnownPod* known = nullptr;
  // All of its memory, and the part that evicting it would return to this scope.
  Bytes usage;
  Bytes held;
  Bytes request;
  // Its share of the recent fall, or zero if that is only noise.
  Bytes grown;
  int priority = 0;
  bool reclaimed = false;
  bool daemon_set = false;
  // It has a controller, and is old enough.
  bool fit_for_soft = false;
  // False in a NUMA scope that it is not confined to.
  bool in_scope = true;
  // False if `usage` is a guess because its files could not be trusted.
  bool measured = true;
  bool withheld = false;
  bool grower = false;
  // At its present speed it would by itself take all that is left before a killed pod has exited.
  bool racing = false;
  sdk::Shield shield = sdk::Shield::kNone;
  Departure departure = Departure::kStaying;
};

struct Shortage {
  sdk::Level level = sdk::Level::kHard;
  // Victims are killed on the node, so no budget can refuse them.
  bool local_kill = false;
  // Headroom is under the critical mark itself, not only falling fast.
  bool under_critical = false;
  // Down to the mark, before any credit; and how much more is wanted.
  Bytes deficit;
  Bytes minimum_reclaim;
  // The grower is no pod that we know.
  bool outside_grower = false;
  // How many more pods other than the grower may go: at all, and before it.
  int allowance = 0;
  int allowance_before_grower = 0;
  // What the fall would take back in a moment.
  Bytes trifle;
};

enum class Standing {
  kCandidate,
  kLeaving,
  kCredited,
  kOverdue,
  kProtected,
  kShielded,
  kElsewhere,
  kHoldsNothing,
  kWithinRequest,
  kDaemonSet,
  kWithheld,
  kUnfitForSoft,
};

Standing StandingOf(const Consumer& consumer, const Shortage& shortage);
constexpr bool MayGo(Standing standing) { return standing <= Standing::kLeaving; }
const char* Describe(Standing standing);

// Those that may go, in their order, then the rest by usage.
std::vector<const Consumer*> Rank(const std::vector<Consumer>& consumers, const Shortage& shortage);

struct Plan {
  enum class Restraint { kNone, kGrowerCannotGo, kCannotCover, kLimitReached, kUnreadable };

  std::vector<const Consumer*> victims;
  // Why the deficit is left uncovered, or the grower left alone.
  Restraint restraint = Restraint::kNone;
};

Plan ChooseVictims(const std::vector<Consumer>& consumers, const Shortage& shortage);

}  // namespace spillway::memory
