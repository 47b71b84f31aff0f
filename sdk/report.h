// What a built-in plugin tells the operator about the resource that it watches.
#pragma once

#include <absl/time/time.h>

#include <string>
#include <vector>

#include "sdk/pod.h"
#include "sdk/quantity.h"

namespace spillway::sdk {

enum class Level { kNone, kSoft, kHard, kCritical };

constexpr const char* LevelName(Level level) {
  constexpr const char* kNames[] = {"none", "soft", "hard", "critical"};
  return kNames[static_cast<int>(level)];
}

// The headroom under which each level begins.
struct Marks {
  Bytes soft;
  Bytes hard;
  Bytes critical;
};

struct HeadroomSample {
  absl::Time time;
  Bytes headroom;
};

struct RankedPod {
  PodPtr pod;
  // From 1; 0 if it may not be evicted.
  int rank = 0;
  // Why it may or may not be. A string literal.
  const char* standing = "";
  Bytes usage;
  Bytes request;
  Bytes growth_per_second;
  // It is blamed for the shortage. Several pods may be.
  bool grower = false;
};

struct ScopeReport {
  std::string name;
  Level level = Level::kNone;
  Bytes capacity;
  Bytes headroom;
  Marks marks;
  Bytes fall_per_second;
  std::string grower;
  double some_stalled = 0;
  double full_stalled = 0;
  // For memory, only the first scope has one.
  std::vector<RankedPod> ranking;
  // The last minute; only in a report that goes with a decision.
  std::vector<HeadroomSample> trace;
  // Its amounts, and its ranking's, are numbers of things such as inodes, and not of bytes.
  bool counts = false;
};

struct Report {
  Level level = Level::kNone;
  // When the level was first read.
  absl::Time since;
  // The worst first.
  std::vector<ScopeReport> scopes;
  // How the plugin learns of pressure.
  std::string mode;
  // Why there is pressure and yet no victim, or none that will end it.
  std::string warning;
  // Files that could not be trusted lately, and how often that has ever happened.
  std::vector<std::string> problems;
  int64_t read_errors = 0;
  int64_t oom_kills = 0;
  double kswapd_pages_per_second = 0;
  double refaults_per_second = 0;
  int zones_below_low_watermark = 0;
  // What is watched, such as "disk".
  std::string resource = "memory";

  bool OfMemory() const { return resource == "memory"; }
};

}  // namespace spillway::sdk
