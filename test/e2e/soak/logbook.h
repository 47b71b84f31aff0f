// What a fault run did, and what it found. Times are from SteadyNow.
#pragma once

#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sdk/loop.h"

namespace spillway::soak {

// The invariants, each named for its breach.
inline constexpr char kWrongVictim[] = "wrong victim";
inline constexpr char kMissedLeak[] = "missed leak";
inline constexpr char kFailedRequest[] = "failed request";
inline constexpr char kLiveAddressFreed[] = "live address freed";
inline constexpr char kBudgetOverdrawn[] = "budget overdrawn";
inline constexpr char kTwoLeaders[] = "two leaders";
inline constexpr char kStuck[] = "stuck";
inline constexpr char kGrowth[] = "growth";

// How long anything may take before it counts as stuck.
inline constexpr absl::Duration kPatience = absl::Minutes(3);

// Thread-safe.
class Logbook {
 public:
  // Prints a line, with the time of day that Spillway's logs would show.
  static void Say(const std::string& text, absl::Time time = SteadyNow());

  void Breach(const std::string& invariant, const std::string& evidence);
  // The evidence, by invariant.
  std::map<std::string, std::set<std::string>> breaches() const;

  void Count(const std::string& what, int amount = 1);
  int count(const std::string& what) const;
  std::string Summary() const;

  // An outage is a stretch in which something, such as "haproxy", cannot do its work.
  void BeginOutage(const std::string& of);
  void EndOutage(const std::string& of);
  bool WasOut(const std::string& of, absl::Time from, absl::Time to) const;

 private:
  mutable absl::Mutex mutex_;
  std::map<std::string, std::set<std::string>> breaches_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, int> counts_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::vector<std::pair<absl::Time, absl::Time>>> outages_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace spillway::soak
