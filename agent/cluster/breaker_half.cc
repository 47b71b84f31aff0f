// The leader's half of the fleet breaker: it counts nodes, and writes each SpillwayNode's spec.
#include <absl/algorithm/container.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "agent/base/log.h"
#include "agent/cluster/breaker.h"
#include "agent/control/controller.h"
#include "agent/module/cluster_half.h"
#include "agent/module/guarded.h"
#include "sdk/loop.h"

namespace spillway::cluster {
namespace {

using kube::Json;

constexpr Metric kOpen = {"spillway_breaker_open", "1 while the fleet breaker is open."};
constexpr Metric kUnderPressure = {"spillway_nodes_under_pressure",
                                   "Ready nodes whose agents report memory pressure."};

bool IsReady(const corev1::Node& node) {
  return absl::c_any_of(node.status().conditions(), [](const auto& condition) {
    return condition.type() == "Ready" && condition.status() == "True";
  });
}

class BreakerHalf final : public module::ClusterHalf {
 public:
  explicit BreakerHalf(const module::ClusterContext& context) : context_(context) {}

  void ApplyConfig(const config::Snapshot& config) override {
    config_.Set(config.Get<BreakerConfig>());
  }

  void Lead(kube::Term& term) override {
    module::Guarded<Breaker> current(Renew(Stored(), config_.Get(), absl::Now()));
    kube::WorkQueue queue({absl::Milliseconds(50), absl::Seconds(10)});
    const kube::Subscription subscription =
        context_.spillway_nodes->Subscribe([&](const auto&, const auto& node) {
          if (node) queue.Add(kube::Text(*node, "metadata.name"));
        });
    const control::Controller controller(
        *context_.health, {.module = "breaker", .name = "breaker"}, queue, 8,
        [&](const std::string& node) { return Tell(term, node, current.Get()); });
    do {
      const Fleet fleet = Count();
      const BreakerConfig config = config_.Get();
      const Breaker before = current.Get();
      const Breaker after =
          Renew(NextBreaker(before, fleet, config, SteadyNow()), config, absl::Now());
      current.Set(after);
      context_.metrics->Set(kOpen, {}, after.open);
      context_.metrics->Set(kUnderPressure, {}, fleet.under_pressure);
      if (after.open != before.open) Announce(after);
      if (after.open == before.open && after.until == before.until) continue;
      for (const auto& node : context_.spillway_nodes->List())
        queue.Add(kube::Text(*node, "metadata.name"));
    } while (kube::SleepFor(absl::Milliseconds(500), term.stop_token()));
    context_.metrics->Forget(kOpen);
    context_.metrics->Forget(kUnderPressure);
  }

  std::vector<module::Note> Status() const override {
    const Breaker breaker = Stored();
    if (!breaker.open) return {{"closed"}};
    return {{"open, so agents evict only leakers: " + breaker.reason, true}};
  }

 private:
  // The last leader's word, unless it has expired.
  Breaker Stored() const {
    for (const auto& node : context_.spillway_nodes->List()) {
      if (!kube::Flag(*node, "spec.breaker.open")) continue;
      const auto until = kube::ParseTimestamp(kube::Text(*node, "spec.breaker.until"));
      if (!until || *until > absl::Now()) return {true, kube::Text(*node, "spec.breaker.reason")};
    }
    return {};
  }

  // What a dead node's agent last said is stale, so it is left out.
  Fleet Count() const {
    std::vector<NodeReport> reports;
    for (const auto& report : context_.spillway_nodes->List()) {
      const auto node = context_.nodes->Get(kube::Text(*report, "metadata.name"));
      if (!node || !IsReady(*node)) continue;
      reports.push_back({kube::Text(*report, "status.level"), kube::Text(*report, "status.cause")});
    }
    return CountFleet(reports);
  }

  absl::Status Tell(kube::Client& client, const std::string& name, const Breaker& breaker) const {
    const auto node = context_.spillway_nodes->Get(name);
    const Json until = breaker.open ? Json(kube::FormatTimestamp(breaker.until, 6)) : Json();
    if (!node || (kube::Flag(*node, "spec.breaker.open") == breaker.open &&
                  kube::At(*node, "spec.breaker.until") == until)) {
      return absl::OkStatus();
    }
    const Json word = {{"open", breaker.open}, {"reason", breaker.reason}, {"until", until}};
    const kube::Response response = client.Patch(
        kube::kSpillwayNodes.Path("", name), kube::kMergePatch, {{"spec", {{"breaker", word}}}});
    return response.Gone() ? absl::OkStatus() : response.status();
  }

  void Announce(const Breaker& breaker) const {
    const std::string message =
        breaker.open ? breaker.reason +
                           ". Agents now lift their taints and evict only leakers. "
                           "Check eviction.memory in the config, and the cluster's capacity."
                     : "Memory pressure is no longer widespread. Agents act as configured again.";
    log::Write(breaker.open ? log::Level::kWarning : log::Level::kInfo, message);
    context_.events->Record({.object = {"apps/v1", "Deployment", context_.ns, "spillway-cluster"},
                             .warning = breaker.open,
                             .reason = breaker.open ? "BreakerOpened" : "BreakerClosed",
                             .message = message});
  }

  const module::ClusterContext context_;
  module::Guarded<BreakerConfig> config_;
};

const config::Section<BreakerConfig> kSection(
    "breaker", "The fleet breaker, which holds eviction back when many nodes are under pressure.");

const module::ClusterHalfRegistration kRegistration("breaker",
                                                    [](const module::ClusterContext& context) {
                                                      return std::make_unique<BreakerHalf>(context);
                                                    });

}  // namespace
}  // namespace spillway::cluster
