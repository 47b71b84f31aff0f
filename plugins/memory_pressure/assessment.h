// One scope's pods and shortage, put in the terms of the victim rule; and the rule's result, put
// in words.
#pragma once

#include <string>
#include <vector>

#include "plugins/memory_pressure/growth.h"
#include "plugins/memory_pressure/ledger.h"
#include "plugins/memory_pressure/scopes.h"
#include "plugins/memory_pressure/victims.h"

namespace spillway::memory {

struct Assessment {
  // The consumers point into it.
  std::shared_ptr<const sdk::Roster> roster;
  std::vector<Consumer> consumers;
  Shortage shortage;
  std::optional<Key> grower;
  // The grower's name, pod or not; empty if there is none.
  std::string grower_name;
};

struct Evidence {
  sdk::Host& host;
  kernel::Reader& reader;
  Problems& problems;
  const History& history;
  const Ledger& ledger;
};

// Judges the scope by the latest survey, for action at `level`.
Assessment Assess(const Evidence& evidence, const Scope& scope, sdk::Level level);

// For the Event: the figures that condemned the victim.
std::string ReasonFor(const Consumer& victim, const Scope& scope, const Assessment& assessment);

// For a Warning on the node; empty if nothing held the plan back. It holds no changing figure, so
// that the same situation gives the same words.
std::string WarningFor(const Plan& plan, const Scope& scope, const Assessment& assessment);

std::vector<sdk::RankedPod> RankingOf(const Assessment& assessment, const History& history);

}  // namespace spillway::memory
