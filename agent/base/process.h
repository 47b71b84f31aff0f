// The life of a Spillway process.
#pragma once

namespace spillway {

// The release and its commit, such as "0.1.0+5e1f0c2a9b3d".
const char* Version();

// Call before starting any thread, so that SIGINT and SIGTERM wait for AwaitTermination.
void HoldTerminationSignals();

// Returns when SIGINT or SIGTERM arrives.
void AwaitTermination();

}  // namespace spillway
