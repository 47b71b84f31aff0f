#include "agent/drain/isolation.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

#include "agent/podstate/gates.h"

namespace spillway::drain {
namespace {

using kube::Json;
using podstate::Labels;

// The best key whose removal takes the pod out of `selector`; empty if all such keys are kept.
std::string ChooseKey(const Labels& labels, const Selector& selector, const Ties& ties) {
  std::string best;
  int best_rank = -1;
  for (const auto& [key, value] : labels) {
    Labels without = labels;
    without.erase(key);
    const auto affected = [&](const Selector& other) {
      return other.Matches(labels) != other.Matches(without);
    };
    if (!affected(selector) || absl::c_linear_search(ties.keep_labels, key) ||
        absl::c_any_of(ties.policies, affected)) {
      continue;
    }
    // Out of its budget too, the pod needs no entry there to count as gone.
    const int rank = key == "pod-template-hash" ? 2 : absl::c_any_of(ties.budgets, affected);
    if (rank > best_rank) {
      best = key;
      best_rank = rank;
    }
  }
  return best;
}

absl::Status CanLeaveByGate(const Pod& pod, const traffic::Exposure& exposure) {
  const bool in_haproxy =
      absl::c_any_of(exposure.memberships, [](const traffic::Membership& membership) {
        return membership.group.kind == balancer::Kind::kHaproxy;
      });
  if (in_haproxy || podstate::HasGate(pod, podstate::kServingGate)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("it was created without the gate ",
                                                    podstate::kServingGate,
                                                    ", which its successor will have"));
}

}  // namespace

NetworkPolicy ReadNetworkPolicy(const Json& json) {
  NetworkPolicy policy = {kube::Text(json, "metadata.namespace"),
                          {Selector::FromJson(kube::At(json, "spec.podSelector"))}};
  for (const auto& [rules, peers] : {std::pair{"spec.ingress", "from"}, {"spec.egress", "to"}}) {
    for (const Json& rule : kube::Items(json, rules)) {
      for (const Json& peer : kube::Items(rule, peers)) {
        const Selector pods = Selector::FromJson(kube::At(peer, "podSelector"));
        if (const Json& namespaces = kube::At(peer, "namespaceSelector"); namespaces.is_object()) {
          policy.by_namespace.push_back({Selector::FromJson(namespaces), pods});
        } else {
          policy.local.push_back(pods);
        }
      }
    }
  }
  return policy;
}

std::vector<Selector> PolicySelectors(
    const std::vector<std::shared_ptr<const NetworkPolicy>>& policies,
    const traffic::Namespace& ns) {
  std::vector<Selector> selectors;
  for (const auto& policy : policies) {
    if (policy->ns == ns.name) absl::c_copy(policy->local, std::back_inserter(selectors));
    for (const NetworkPolicy::Peer& peer : policy->by_namespace) {
      if (peer.namespaces.Matches(ns.labels)) selectors.push_back(peer.pods);
    }
  }
  return selectors;
}

absl::StatusOr<std::vector<std::string>> LabelsToRemove(const Pod& pod, const Ties& ties) {
  std::vector<std::string> remove;
  if (!podstate::LeavesByLabel(pod)) {
    if (absl::Status status = CanLeaveByGate(pod, ties.exposure); !status.ok()) return status;
    return remove;
  }
  if (ties.recreate) {
    return absl::FailedPreconditionError(
        "its Deployment's strategy, Recreate, forbids an overlap with its successor");
  }
  std::vector<std::pair<std::string, const Selector*>> selectors;
  for (const auto& service : ties.exposure.services)
    selectors.emplace_back("the Service " + service->ref.name, &service->selector);
  selectors.emplace_back("its ReplicaSet", &ties.replica_set);

  Labels labels = podstate::LabelsOf(pod);
  for (const auto& [name, selector] : selectors) {
    if (!selector->Matches(labels)) continue;
    const std::string key = ChooseKey(labels, *selector, ties);
    if (key.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          name,
          " selects it only by labels that a NetworkPolicy or drain.keepLabels needs; add one "
          "more label to the pods and to that selector"));
    }
    labels.erase(key);
    remove.push_back(key);
  }
  return remove;
}

Json IsolationPatch(const Pod& pod, const std::vector<std::string>& remove,
                    podstate::DrainRecord record, absl::Time delete_at) {
  Json patch = {{"labels", {{podstate::kWaitLabel, "true"}}}};
  for (const std::string& key : remove) patch["labels"][key] = nullptr;
  // Otherwise deleting an old ReplicaSet would garbage-collect the pod in mid-drain.
  if (const metav1::OwnerReference* owner = FindController(pod);
      owner && podstate::LeavesByLabel(pod)) {
    record.owner = kube::Dump({{"apiVersion", owner->apiversion()},
                               {"kind", owner->kind()},
                               {"name", owner->name()},
                               {"uid", owner->uid()}});
    patch["ownerReferences"].push_back({{"$patch", "delete"}, {"uid", owner->uid()}});
  }
  patch["annotations"] = {{podstate::kDeleteAt, kube::FormatTimestamp(delete_at, 3)},
                          {podstate::kOriginalLabels, kube::Dump(podstate::LabelsOf(pod))},
                          {podstate::kDrainRecord, podstate::Encode(record)},
                          {podstate::kDrainVerdict, nullptr},
                          {podstate::kUpdateOrder, nullptr}};
  return patch;
}

}  // namespace spillway::drain
