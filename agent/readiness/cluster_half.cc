// Readiness's cluster half. Every replica injects the gate; the leader writes the verdicts.
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "agent/podstate/gates.h"
#include "agent/podstate/writes.h"
#include "agent/readiness/notes.h"
#include "agent/readiness/reflector.h"
#include "agent/traffic/cluster_traffic.h"
#include "sdk/status_macros.h"

namespace spillway::readiness {
namespace {

using podstate::BalancerVerdict;
using traffic::ReadinessConfig;

// Services have no subscription here.
constexpr absl::Duration kRejudgeAfter = absl::Seconds(1);

// One term's verdicts.
class Judge {
 public:
  Judge(const module::ClusterContext& context, const traffic::ClusterTraffic& traffic,
        kube::Client& client, std::function<ReadinessConfig()> config)
      : pods_(*context.pods),
        traffic_(traffic),
        client_(client),
        config_(std::move(config)),
        pod_changes_(pods_.Subscribe([this](const PodPtr&, const PodPtr& pod) {
          if (pod) Consider(*pod);
        })),
        reading_changes_(
            traffic.readings().Subscribe([this](const std::string& key) { queue_.Add(key); })),
        controller_(*context.health,
                    {.module = "readiness", .name = "balancer-verdict", .keys_are_pods = true},
                    queue_, 8, [this](const std::string& key) { return Reconcile(key); }) {}

  void Consider(const Pod& pod) {
    if (Waits(pod)) queue_.Add(FullName(pod));
  }

 private:
  bool Waits(const Pod& pod) const {
    const ReadinessConfig config = config_();
    return config.enabled && !traffic::ClosedBalancerGates(pod, config).empty();
  }

  absl::Status Reconcile(const std::string& key) {
    const PodPtr pod = pods_.Get(key);
    const bool waits = pod && Waits(*pod);
    const auto memberships =
        waits ? traffic_.ExposureOf(*pod).memberships : std::vector<traffic::Membership>();
    const absl::Duration groupless =
        groupless_.Observe(key, waits && memberships.empty() ? pod.get() : nullptr);
    if (!waits) return absl::OkStatus();
    queue_.AddAfter(key, kRejudgeAfter);

    const std::optional<BalancerVerdict> old = podstate::ReadBalancerVerdict(*pod);
    BalancerVerdict verdict;
    for (const traffic::Membership& membership : memberships) {
      const std::optional<traffic::Reading> reading = traffic_.readings().Find(*pod, membership);
      if (!reading) return absl::OkStatus();
      verdict.push_back(
          NextGroupVerdict(old.value_or(BalancerVerdict()), membership, *reading, absl::Now()));
    }
    if (verdict == old) return absl::OkStatus();
    // An empty verdict opens the gate, and a Service may only be between two versions.
    if (verdict.empty()) {
      if (groupless < config_().no_group_after) return absl::OkStatus();
      SPILLWAY_ASSIGN_OR_RETURN(const traffic::Exposure confirmed,
                                traffic_.ConfirmExposure(client_, *pod));
      if (!confirmed.memberships.empty()) return absl::OkStatus();
    }
    return podstate::UnlessOutdated(podstate::PatchMetadata(
        client_, *pod,
        {{"annotations", {{podstate::kBalancerVerdict, podstate::Encode(verdict, *pod)}}}}));
  }

  const kube::Cache<Pod>& pods_;
  const traffic::ClusterTraffic& traffic_;
  kube::Client& client_;
  const std::function<ReadinessConfig()> config_;
  Stopwatches groupless_;
  kube::WorkQueue queue_;
  kube::Subscription pod_changes_;
  kube::Subscription reading_changes_;
  control::Controller controller_;
};

class ClusterHalf final : public module::ClusterHalf {
 public:
  explicit ClusterHalf(const module::ClusterContext& context)
      : context_(context), traffic_(traffic::ClusterTraffic::Of(context)) {}

  void ApplyConfig(const config::Snapshot& config) override { config_.Set(config); }

  std::vector<std::string> Gates(const Pod& pod) const override {
    const ReadinessConfig config = Config();
    const bool has_gke_gate = config.accept_gke_gate && podstate::HasGate(pod, podstate::kGkeGate);
    if (!config.enabled || has_gke_gate || traffic_.ExposureOf(pod).memberships.empty()) return {};
    return {podstate::kBalancerGate};
  }

  void Lead(kube::Term& term) override {
    if (!traffic_.AwaitSync(term.stop_token())) return;
    std::string hash = config_.Get().hash();
    Judge judge(context_, traffic_, term, [this] { return Config(); });
    Reflector takeover({&term, context_.pods, context_.events, context_.metrics, context_.health,
                        [this] { return config_.Get(); }, true});
    while (kube::SleepFor(absl::Seconds(1), term.stop_token())) {
      const std::string previous = std::exchange(hash, config_.Get().hash());
      if (hash == previous) continue;
      takeover.SyncAll();
      for (const PodPtr& pod : context_.pods->List()) judge.Consider(*pod);
    }
  }

  std::vector<module::Note> Status() const override {
    return SummarizeGates(context_.pods->List(), Config());
  }
  std::vector<module::Note> Explain(const Pod& pod) const override {
    return ExplainGate(pod, Config());
  }

 private:
  ReadinessConfig Config() const { return config_.Get().Get<ReadinessConfig>(); }

  const module::ClusterContext context_;
  const traffic::ClusterTraffic& traffic_;
  module::Guarded<config::Snapshot> config_;
};

const module::ClusterHalfRegistration kRegistration("readiness",
                                                    [](const module::ClusterContext& context) {
                                                      return std::make_unique<ClusterHalf>(context);
                                                    });

}  // namespace
}  // namespace spillway::readiness
