// One HAProxy instance, through its runtime API.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/balancer/balancer.h"
#include "agent/balancer/config.h"

namespace spillway::balancer {

// Sends one line on a connection of its own, and returns the whole reply. A kept connection would
// stay with the old worker after a reload.
using HaproxyCommand = std::function<absl::StatusOr<std::string>(const std::string& line)>;

// It touches only servers named <serverPrefix><pod UID>-<port>, with "-6" added for IPv6.
std::unique_ptr<Balancer> NewHaproxy(HaproxyCommand send, HaproxyConfig config);

}  // namespace spillway::balancer
