#include "agent/readiness/reflector.h"

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include "agent/balancer/tcp.h"
#include "agent/podstate/gates.h"
#include "agent/podstate/writes.h"

namespace spillway::readiness {
namespace {

using traffic::ReadinessConfig;

constexpr Metric kOpened = {"spillway_gates_opened_total", "Balancer gates opened, by reason."};

}  // namespace

Reflector::Reflector(Options options)
    : options_(std::move(options)),
      subscription_(options_.pods->Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (before) SyncPod(*before);
        if (after) SyncPod(*after);
      })),
      controller_(*options_.health,
                  {.module = "readiness", .name = "balancer-gate", .keys_are_pods = true}, queue_,
                  4, [this](const std::string& key) { return Reconcile(key, false); }),
      probers_(*options_.health,
               {.module = "readiness", .name = "gate-probe", .keys_are_pods = true}, probes_, 2,
               [this](const std::string& key) { return Reconcile(key, true); }) {}

void Reflector::SyncAll() {
  for (const PodPtr& pod : options_.pods->List()) SyncPod(*pod);
}

void Reflector::SyncPod(const Pod& pod) {
  if (!traffic::ClosedBalancerGates(pod, {.accept_gke_gate = true}).empty())
    queue_.Add(FullName(pod));
}

absl::Status Reflector::Reconcile(const std::string& key, bool may_probe) {
  const config::Snapshot snapshot = options_.config();
  const auto& config = snapshot.Get<ReadinessConfig>();
  const PodPtr pod = options_.pods->Get(key);
  const auto gates = pod ? traffic::ClosedBalancerGates(*pod, config) : std::vector<std::string>();
  Ruling ruling = gates.empty() ? Ruling() : Rule(*pod, config, absl::Now());
  queue_.AddAfter(key, ruling.recheck_at - absl::Now());
  if (options_.takeover) {
    const absl::Duration left = snapshot.Get<traffic::DrainConfig>().takeover_after -
                                openable_.Observe(key, ruling.open ? pod.get() : nullptr);
    if (!ruling.open) return absl::OkStatus();
    if (left > absl::ZeroDuration()) {
      queue_.AddAfter(key, left);
      return absl::OkStatus();
    }
  }
  if (gates.empty()) return absl::OkStatus();
  if (ruling.needs_probe && !may_probe) {
    probes_.Add(key);
    return absl::OkStatus();
  }
  if (const absl::Status probed =
          ruling.needs_probe ? Probe(*pod, config.probe_timeout) : absl::OkStatus();
      !probed.ok()) {
    probes_.AddAfter(key, config.probe_interval);
    if (options_.takeover || stopping_) return absl::OkStatus();
    ruling = {false, podstate::kBalancerNotReady,
              absl::StrCat("No balancer vouches for the pod, and ", probed.message(), ".")};
  }
  return Write(*pod, gates, ruling);
}

absl::Status Reflector::Probe(const Pod& pod, absl::Duration timeout) const {
  const ProbePlan plan = PlanProbe(pod);
  absl::Status failure;
  for (const int port : plan.ports) {
    bool answers = false;
    for (const corev1::PodIP& ip : pod.status().podips()) {
      answers =
          answers || balancer::Dial({ip.ip(), port}, timeout, [this] { return !stopping_; }).ok();
    }
    if (answers && plan.any) return absl::OkStatus();
    if (!answers)
      failure.Update(absl::UnavailableError(absl::StrCat("port ", port, " takes no connection")));
    if (!answers && !plan.any) break;
  }
  return failure;
}

absl::Status Reflector::Write(const Pod& pod, const std::vector<std::string>& gates,
                              const Ruling& ruling) const {
  std::vector<podstate::Condition> changes;
  bool new_reason = false;
  for (const std::string& gate : gates) {
    const podstate::Condition condition = {gate, ruling.open, ruling.reason, ruling.message};
    if (podstate::Shows(pod, condition)) continue;
    changes.push_back(condition);
    const corev1::PodCondition* old = FindCondition(pod, gate);
    new_reason |= !old || old->reason() != ruling.reason;
  }
  if (changes.empty()) return absl::OkStatus();
  const kube::Response response =
      podstate::WriteConditions(*options_.client, pod, changes, absl::Now());
  if (!response.ok()) return podstate::UnlessOutdated(response);
  if (new_reason)
    options_.events->Record(
        {podstate::RefOf(pod), ruling.reason == kTimeout, ruling.reason, ruling.message});
  if (ruling.open) options_.metrics->Count(kOpened, {{"reason", ruling.reason}});
  return absl::OkStatus();
}

}  // namespace spillway::readiness
