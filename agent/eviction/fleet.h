// What agents and the leader tell each other of leaks, through SpillwayNodes, and for how long the
// leader's word holds. Pure.
#pragma once

#include <absl/time/time.h>

#include <map>
#include <string>
#include <vector>

#include "agent/eviction/leaks.h"
#include "agent/kube/json.h"

namespace spillway::eviction {

// No word of the leader's holds for longer, unless it is renewed.
inline constexpr absl::Duration kLongestWord = absl::Minutes(10);

// Follows one part of a SpillwayNode's spec, which lapses at its `until`. The bound above covers a
// clock that is wrong, and release 0.1.0, which wrote no `until`.
class Expiry {
 public:
  // `now` is the steady clock's, and `wall` the one that the leader shares.
  bool Holds(const kube::Json& word, absl::Time now, absl::Time wall);

 private:
  std::string seen_;
  absl::Time deadline_ = absl::InfinitePast();
};

// Reads status.leaks or spec.leaks.workloads.
LeakCounts ReadLeaks(const kube::Json& node, absl::string_view path);

// What to tell each node that runs one of `pods`: the stops on other nodes. Counts end at `most`,
// so that a further stop is no write to every node.
std::map<std::string, LeakCounts> LeaksElsewhere(const std::map<std::string, LeakCounts>& by_node,
                                                 const std::vector<PodPtr>& pods, int most);

// The merge patch that makes a SpillwayNode's spec say so; null if it does, and will for a while.
kube::Json LeaksPatch(const kube::Json& node, const LeakCounts& wanted, absl::Time wall);

}  // namespace spillway::eviction
