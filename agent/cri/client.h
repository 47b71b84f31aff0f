#pragma once

#include <memory>

#include "agent/cri/config.h"
#include "agent/cri/runtime.h"

namespace spillway::cri {

// A client for the runtime at `config.endpoint`. It connects on first use and reconnects by
// itself, so a runtime that is down shows only as failed calls. Replies are limited to 16 MiB.
std::unique_ptr<Runtime> Connect(const Config& config);

}  // namespace spillway::cri
