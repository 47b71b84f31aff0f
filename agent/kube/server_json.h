// JSON spelt as the API server spells it.
#pragma once

#include <string>

#include "agent/kube/json.h"

namespace spillway::kube {

// The bytes that Go's encoding/json gives. The API server keeps a raw field, such as a
// ControllerRevision's data, as it was sent, but encodes it afresh at each patch. If the field is
// immutable and its bytes change, it refuses the patch.
std::string DumpAsServer(const Json& json);

}  // namespace spillway::kube
