// Keeps one namespace's pods out of another's HAProxy backend, which any Service can name.
#pragma once

#include <absl/synchronization/mutex.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/traffic/plan.h"

namespace spillway::traffic {

// One for all instances, so that one that has just started empty follows the others. Thread-safe.
class Tenancy {
 public:
  // Takes out of the plan the pods that may not join their group, and returns their memberships.
  //
  // With `grants`, a namespace may join just what they give it. With none, a backend stays with the
  // first namespace that named it, or else with those whose pods the listing shows in it. A contest
  // that neither settles admits nobody.
  std::vector<Membership> Enforce(const std::vector<std::string>& grants,
                                  const balancer::Listing& listing, Plan& plan);

 private:
  absl::Mutex mutex_;
  // Namespaces, by backend.
  std::map<std::string, std::set<std::string>> holders_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace spillway::traffic
