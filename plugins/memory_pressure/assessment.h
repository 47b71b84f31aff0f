// One scope's pods and shortage, put in the terms of the victim rule.
#pragma once

#include <string>
#include <vector>

#include "plugins/memory_pressure/history.h"
#include "plugins/memory_pressure/ledger.h"
#include "plugins/memory_pressure/scopes.h"
#include "plugins/memory_pressure/victims.h"

namespace spillway::memory {

struct Assessment {
  // The consumers point into it.
  std::shared_ptr<const sdk::Roster> roster;
  std::vector<Consumer> consumers;
  Shortage shortage;
  // The level comes from a stall, and not from the marks.
  bool starved = false;
  // Headroom is expected to be under the critical mark before an Eviction has had its effect.
  bool too_fast = false;
  // Who is most to blame, pod or not; empty if nobody is.
  std::string cause;
};

struct Evidence {
  sdk::Host& host;
  kernel::Reader& reader;
  Problems& problems;
  const Survey& survey;
  const History& history;
  const Ledger& ledger;
};

// Judges the scope by the latest survey, for action at `level`.
Assessment Assess(const Evidence& evidence, const Scope& scope, sdk::Level level);

}  // namespace spillway::memory
