// The faults, and the order in which they come.
#pragma once

#include <cstdint>

#include "test/e2e/soak/run.h"

namespace spillway::soak {

inline constexpr int kKindsOfFault = 13;

// Returns once `count` faults have come and gone. The first kKindsOfFault hold one of each kind.
// The seed fixes their order, nodes and lengths, but not how they fall among Spillway's own steps.
void InjectFaults(Run& run, int count, uint32_t seed);

}  // namespace spillway::soak
