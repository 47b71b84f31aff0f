// Which pods a plugin may be offered.
#pragma once

#include <string>
#include <vector>

#include "sdk/builtin.h"
#include "sdk/round.h"

namespace spillway::sdk {

struct VettingRules {
  std::vector<std::string> skip_annotations;
  std::vector<std::string> skip_labels;
  // The agent's own pod.
  std::string self_uid;
};

Shield ShieldOf(const Pod& pod, const VettingRules& rules);

// The pod says, in Katalyst's way, that under soft pressure it will leave by itself.
bool DeclinesSoftEviction(const Pod& pod);

// Only a built-in plugin can tell the grower, so only one of those is offered the pods that their
// owners have shielded, and only for a kill on the node.
Offer MakeOffer(const NodeView& view, bool builtin);

}  // namespace spillway::sdk
