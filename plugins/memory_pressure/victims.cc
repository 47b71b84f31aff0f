#include "plugins/memory_pressure/victims.h"

#include <absl/algorithm/container.h>

#include <algorithm>
#include <tuple>

namespace spillway::memory {
namespace {

using Consumers = std::vector<const Consumer*>;

Bytes HeldBy(const Consumers& consumers) {
  Bytes sum;
  for (const Consumer* consumer : consumers) sum += consumer->held;
  return sum;
}

// Takes candidates in order until `wanted` is covered. The grower and pods that are leaving anyway
// cost none of the allowance.
Consumers TakeEnough(const Consumers& candidates, Bytes wanted, int allowance) {
  Consumers taken;
  Bytes covered;
  for (const Consumer* candidate : candidates) {
    if (covered >= wanted) break;
    if (!candidate->grower && candidate->departure == Departure::kStaying && allowance-- <= 0) {
      continue;
    }
    taken.push_back(candidate);
    covered += candidate->held;
  }
  // A large pod late in the order may make the small ones before it needless.
  for (size_t i = taken.size(); i-- > 0;) {
    if (covered - taken[i]->held < wanted) continue;
    covered -= taken[i]->held;
    taken.erase(taken.begin() + static_cast<ptrdiff_t>(i));
  }
  return taken;
}

// A killed pod frees nothing until it gets a CPU, and other leakers do not wait for that.
Consumers Racers(const Consumers& candidates, int allowance) {
  Consumers racers;
  for (const Consumer* pod : candidates) {
    if (pod->racing && pod->measured && pod->grown > Bytes() && (pod->grower || allowance-- > 0)) {
      racers.push_back(pod);
    }
  }
  return racers;
}

}  // namespace

Standing StandingOf(const Consumer& pod, const Shortage& shortage) {
  if (pod.departure == Departure::kCredited) return Standing::kCredited;
  if (pod.shield == sdk::Shield::kAlways) return Standing::kProtected;
  // A leak spread over several pods has no grower, so under the critical mark none is shielded.
  if (pod.shield == sdk::Shield::kOwner &&
      !(shortage.local_kill && (pod.grower || shortage.under_critical))) {
    return Standing::kShielded;
  }
  if (!pod.in_scope) return Standing::kElsewhere;
  if (pod.held <= Bytes()) return Standing::kHoldsNothing;
  if (pod.usage <= pod.request && !pod.reclaimed) return Standing::kWithinRequest;
  if (pod.withheld && !shortage.local_kill) return Standing::kWithheld;
  if (pod.departure == Departure::kOverdue) return Standing::kOverdue;
  if (pod.daemon_set && !pod.grower) return Standing::kDaemonSet;
  if (pod.departure == Departure::kLeaving) return Standing::kLeaving;
  if (shortage.level == sdk::Level::kSoft && !pod.fit_for_soft) return Standing::kUnfitForSoft;
  return Standing::kCandidate;
}

const char* Describe(Standing standing) {
  switch (standing) {
    case Standing::kCandidate:
      return "over its request";
    case Standing::kLeaving:
      return "already leaving";
    case Standing::kCredited:
      return "leaving; its memory counts as free";
    case Standing::kOverdue:
      return "evicted, but its memory has not come back";
    case Standing::kProtected:
      return "a critical pod, or the agent";
    case Standing::kShielded:
      return "skipped by a label or annotation, except from a critical kill";
    case Standing::kElsewhere:
      return "not confined to this NUMA node";
    case Standing::kHoldsNothing:
      return "holds no memory here";
    case Standing::kWithinRequest:
      return "within its request";
    case Standing::kDaemonSet:
      return "a DaemonSet's pod, which goes only as the grower";
    case Standing::kWithheld:
      return "its disruption budget refuses";
    case Standing::kUnfitForSoft:
      return "too young for a soft eviction, without a controller, or declining one";
  }
  return "";
}

Consumers Rank(const std::vector<Consumer>& consumers, const Shortage& shortage) {
  const auto key = [&](const Consumer* pod) {
    const Standing standing = StandingOf(*pod, shortage);
    const bool may_go = MayGo(standing);
    const bool leaving = standing == Standing::kLeaving;
    const bool last_resort =
        may_go && pod->shield == sdk::Shield::kOwner && !pod->grower && pod->grown <= Bytes();
    return std::tuple(!may_go, !(leaving && pod->grower), !leaving, last_resort,
                      may_go && !pod->reclaimed, may_go ? pod->priority : 0,
                      may_go ? -pod->grown.count() : 0,
                      may_go ? pod->request - pod->usage : Bytes() - pod->usage);
  };
  Consumers ranked;
  ranked.reserve(consumers.size());
  for (const Consumer& consumer : consumers) ranked.push_back(&consumer);
  // Ties keep the roster's order, which is by name.
  absl::c_stable_sort(ranked,
                      [&](const Consumer* a, const Consumer* b) { return key(a) < key(b); });
  return ranked;
}

Plan ChooseVictims(const std::vector<Consumer>& consumers, const Shortage& shortage) {
  Plan plan;
  Bytes deficit = shortage.deficit;
  bool grower_may_go = false;
  bool grower_stays = shortage.outside_grower;
  Consumers candidates;
  for (const Consumer* pod : Rank(consumers, shortage)) {
    const Standing standing = StandingOf(*pod, shortage);
    if (standing == Standing::kCredited) deficit -= pod->held;
    // Just past a mark any pod covers the deficit, but a small one's going would change nothing.
    const bool futile = pod->held < shortage.trifle && !pod->grower && pod->grown <= Bytes();
    if (MayGo(standing) && !futile) candidates.push_back(pod);
    if (pod->grower && standing != Standing::kCredited) {
      (MayGo(standing) ? grower_may_go : grower_stays) = true;
    }
  }
  const Bytes wanted = deficit + shortage.minimum_reclaim;
  if (wanted <= Bytes()) {
    if (shortage.local_kill && shortage.under_critical) {
      plan.victims = Racers(candidates, shortage.allowance);
    }
    return plan;
  }

  // Others must not die one by one for a grower that stays.
  if (grower_stays) {
    plan.restraint = Plan::Restraint::kGrowerCannotGo;
    std::erase_if(candidates, [&](const Consumer* pod) {
      return !shortage.under_critical && !pod->reclaimed && pod->departure == Departure::kStaying;
    });
  }
  const bool can_cover = HeldBy(candidates) >= deficit;
  int allowance = can_cover ? shortage.allowance : 0;
  if (grower_may_go) allowance = std::min(allowance, shortage.allowance_before_grower);
  plan.victims = TakeEnough(candidates, wanted, allowance);
  if (!grower_stays && HeldBy(plan.victims) < deficit) {
    plan.restraint = can_cover ? Plan::Restraint::kLimitReached : Plan::Restraint::kCannotCover;
  }

  // A pod that we could not measure is never evicted, and nobody goes in its place.
  if (std::erase_if(plan.victims, [](const Consumer* pod) { return !pod->measured; }) > 0) {
    plan.restraint = Plan::Restraint::kUnreadable;
  }
  return plan;
}

}  // namespace spillway::memory
