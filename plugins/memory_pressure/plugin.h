// The memory pressure plugin. It answers by whichever policy the config names.
#pragma once

#include <memory>

#include "sdk/builtin.h"

namespace spillway::memory {

inline constexpr char kPluginName[] = "memory-pressure-eviction-plugin";

std::unique_ptr<sdk::Builtin> MakePlugin(sdk::Host& host);

}  // namespace spillway::memory
