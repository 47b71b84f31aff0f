// Counts Spillway's requests as the API server sees them, through flow schemas of our own.
#pragma once

#include <absl/status/status.h>

#include <string>

namespace spillway::bench {

absl::Status StartApiMeter();

struct Requests {
  int reads = 0;
  int writes = 0;
  Requests operator-(const Requests& other) const {
    return {reads - other.reads, writes - other.writes};
  }
};
// Since StartApiMeter. `component` is "agent" or "cluster". Starting a watch is one read.
Requests RequestsOf(const std::string& component);

}  // namespace spillway::bench
