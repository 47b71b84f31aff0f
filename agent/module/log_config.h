// The `log` section, which both hosts obey.
#pragma once

#include "agent/config/snapshot.h"

namespace spillway::module {

void ApplyLogConfig(const config::Snapshot& config);

}  // namespace spillway::module
