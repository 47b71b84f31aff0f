// Spillway on two nodes, with HAProxy and a mock of GCE as its balancers.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "agent/podstate/drain_state.h"
#include "agent/podstate/gates.h"
#include "agent/podstate/writes.h"
#include "test/agent/balancer/beds/gce_mock.h"
#include "test/e2e/support/lab.h"
#include "test/e2e/traffic/site/site.h"

namespace spillway::e2e {

test::GceMock& Gce();
// For SiteOptions::annotations: puts port 80 in this network endpoint group, in the zone "z".
std::string NegAnnotation(const std::string& group);

// No deadline comes within a test.
class Traffic : public ::testing::Test {
 protected:
  void SetUp() override;
  virtual std::string Timings() const;
  // Makes the next test install afresh.
  static void Spoil();
};

// The deadlines are seconds away.
class Deadlines : public Traffic {
 protected:
  std::string Timings() const override;
};

// Waits for an Event with this reason whose message holds `text`.
[[nodiscard]] bool Reports(const Site& site, const std::string& reason,
                           const std::string& text = "");
// Waits for that UID to be isolated, or to be gone.
[[nodiscard]] bool BecomesIsolated(const Site& site, const Pod& pod);
[[nodiscard]] bool Goes(const Site& site, const Pod& pod);

// One bare pod, in a network endpoint group. The next three are for such a site.
SiteOptions InNeg(const std::string& group);
std::string AddressOf(const Site& site);
// Its balancer gate, as "STATUS REASON: MESSAGE".
std::string GateOf(const Site& site);
::testing::AssertionResult GateComesToSay(const Site& site, const std::string& text);

kube::Response Evict(const Pod& pod, bool dry_run = false);
// Applies a budget for the site's pods, such as "minAvailable: 2", and waits for its status.
void AddBudget(const Site& site, const std::string& rule, int disruptions_allowed);
kube::Json BudgetStatus(const Site& site);

}  // namespace spillway::e2e
