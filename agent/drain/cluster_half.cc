// Drain's cluster half. Every replica intercepts. The leader also writes verdicts, renews budget
// entries, and takes over from an agent that does not act.
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "agent/control/controller.h"
#include "agent/drain/interceptor.h"
#include "agent/drain/notes.h"
#include "agent/drain/releaser.h"
#include "agent/drain/verdict.h"
#include "agent/podstate/writes.h"

namespace spillway::drain {
namespace {

constexpr kube::Resource kSlices{"discovery.k8s.io/v1", "endpointslices"};
constexpr kube::Resource kPolicies{"networking.k8s.io/v1", "networkpolicies"};
// For what has no subscription: Services, and the age of budget entries.
constexpr absl::Duration kRejudgeAfter = absl::Seconds(1);

class ClusterHalf final : public module::ClusterHalf {
 public:
  explicit ClusterHalf(const module::ClusterContext& context)
      : context_(context),
        traffic_(traffic::ClusterTraffic::Of(context)),
        budgets_(*context.client, {.resource = kBudgets}, kube::FromJson<Budget>(ReadBudget)),
        policies_(*context.client, {.resource = kPolicies},
                  kube::FromJson<NetworkPolicy>(ReadNetworkPolicy)),
        interceptor_(
            {context, &traffic_, &budgets_, &policies_, [this] { return config_.Get(); }}) {}

  void ApplyConfig(const config::Snapshot& config) override {
    config_.Set(config.Get<traffic::DrainConfig>());
  }

  bool Synced() const override { return budgets_.synced() && policies_.synced(); }

  std::map<std::string, module::Webhook> Webhooks() override {
    const module::Webhook review = [this](const module::Admission& admission,
                                          const module::Answer& answer) {
      interceptor_.Review(admission, answer);
    };
    return {{"delete.spillway.dev", review}, {"eviction.spillway.dev", review}};
  }

  // Even with no Service yet: one may come later, and a gate cannot.
  std::vector<std::string> Gates(const Pod& pod) const override {
    if (!config_.Get().enabled || podstate::LeavesByLabel(pod)) return {};
    return {podstate::kServingGate};
  }

  void Lead(kube::Term& term) override {
    const Releaser takeover({&term, context_.pods, context_.events, context_.metrics,
                             context_.health, [this] { return config_.Get(); }});
    const kube::Informer<Slice> slices(term, {.resource = kSlices},
                                       kube::FromJson<Slice>(ReadSlice));
    // A slice that is not listed yet would look like one that the pod has left.
    if (!slices.WaitForSync(absl::InfiniteDuration(), term.stop_token()) ||
        !traffic_.AwaitSync(term.stop_token()))
      return;

    kube::WorkQueue queue;
    const auto consider = [&](const PodPtr& pod) {
      if (pod && FindAnnotation(*pod, podstate::kDrainRecord)) queue.Add(FullName(*pod));
    };
    const kube::Subscription subscriptions[] = {
        context_.pods->Subscribe([&](const PodPtr&, const PodPtr& pod) { consider(pod); }),
        traffic_.readings().Subscribe(
            [&](const std::string& key) { consider(context_.pods->Get(key)); }),
        slices.Subscribe([&](const auto& before, const auto& after) {
          for (const auto& slice : {before, after}) {
            if (!slice) continue;
            for (const auto& [uid, name] : slice->serving)
              consider(context_.pods->Get(slice->ns, name));
          }
        })};
    const control::Controller controller(
        *context_.health, {.module = "drain", .name = "drain-verdict", .keys_are_pods = true},
        queue, 8, [&](const std::string& key) {
          const PodPtr pod = context_.pods->Get(key);
          const auto drain = pod && !IsTerminating(*pod) ? podstate::ReadDrain(*pod) : std::nullopt;
          if (!drain || drain->released) return absl::OkStatus();
          queue.AddAfter(key, kRejudgeAfter);
          absl::Status status = WriteVerdict(term, *pod, *drain, slices);
          if (drain->isolated) status.Update(RenewBudgets(term, *pod));
          return status;
        });
    kube::AwaitStop(term.stop_token());
  }

  std::vector<module::Note> Status() const override {
    std::vector<module::Note> notes = SummarizeDrains(context_.pods->List(), config_.Get());
    for (const absl::Status& health : {budgets_.health(), policies_.health()}) {
      if (!health.ok())
        notes.push_back({absl::StrCat("a watch is failing: ", health.message()), true});
    }
    return notes;
  }

  std::vector<module::Note> Explain(const Pod& pod) const override {
    std::vector<module::Note> notes = ExplainDrain(pod, config_.Get(), nullptr);
    if (!notes.empty() || IsTerminating(pod)) return notes;
    if (!config_.Get().enabled) return {{"would not be drained: drain.enabled is false"}};
    if (!traffic_.NamespaceOf(pod.metadata().namespace_()).enabled) {
      return {{absl::StrCat("would not be drained: its namespace lacks the label ",
                            podstate::kTrafficLabel, "=enabled")}};
    }
    return {{traffic_.ExposureOf(pod).exposed() ? "exposed, and not draining"
                                                : "would not be drained: no Service selects it"}};
  }

 private:
  absl::Status WriteVerdict(kube::Client& client, const Pod& pod, const podstate::Drain& drain,
                            const kube::Cache<Slice>& slices) const {
    Evidence evidence = {.exposure = traffic_.ExposureOf(pod),
                         .slices = slices.List(pod.metadata().namespace_())};
    for (const traffic::Membership& membership : evidence.exposure.memberships) {
      evidence.readings.push_back(traffic_.readings().Find(pod, membership));
    }
    const podstate::DrainVerdict verdict = Judge(pod, drain, evidence, absl::Now());
    if (verdict == drain.verdict) return absl::OkStatus();
    return podstate::UnlessOutdated(podstate::PatchMetadata(
        client, pod,
        {{"annotations", {{podstate::kDrainVerdict, podstate::Encode(verdict, drain.record)}}}}));
  }

  absl::Status RenewBudgets(kube::Client& client, const Pod& pod) const {
    const absl::Time now = absl::Now();
    absl::Status status;
    for (const auto& budget : Covering(budgets_.List(pod.metadata().namespace_()), pod)) {
      if (NeedsRenewal(*budget, pod, now))
        status.Update(podstate::UnlessOutdated(Charge(client, *budget, pod, now)));
    }
    return status;
  }

  const module::ClusterContext context_;
  const traffic::ClusterTraffic& traffic_;
  module::Guarded<traffic::DrainConfig> config_;
  kube::Informer<Budget> budgets_;
  kube::Informer<NetworkPolicy> policies_;
  Interceptor interceptor_;
};

const module::ClusterHalfRegistration kRegistration("drain",
                                                    [](const module::ClusterContext& context) {
                                                      return std::make_unique<ClusterHalf>(context);
                                                    });

}  // namespace
}  // namespace spillway::drain
