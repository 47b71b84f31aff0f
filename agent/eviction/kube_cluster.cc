#include "agent/eviction/kube_cluster.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "agent/base/text.h"
#include "agent/kube/informer.h"
#include "agent/podstate/keys.h"
#include "agent/podstate/writes.h"

namespace spillway::eviction {
namespace {

using kube::Json;

constexpr kube::Resource kCustomNodeResources{"node.katalyst.kubewharf.io/v1alpha1",
                                              "customnoderesources"};

class InterruptibleClient final : public kube::Client {
 public:
  explicit InterruptibleClient(kube::Client& client) : client_(client) {}

  kube::Response Send(const kube::Request& request) override {
    kube::Request copy = request;
    copy.stop = stop.get_token();
    return client_.Send(copy);
  }

  std::stop_source stop;

 private:
  kube::Client& client_;
};

Reply Classify(const kube::Response& response, Reply::Kind success) {
  Reply reply = {.message = response.message, .retry_after = response.retry_after};
  // An overloaded API server answers 429 too, which is no reason to evict the runner-up instead.
  const bool overloaded = !absl::c_linear_search(response.causes, "DisruptionBudget") &&
                          absl::StrContains(response.body, "Too many requests");
  // A budget may also refuse with 403, when it is full of unconfirmed evictions, or with 500.
  const bool budget_is_stuck =
      (response.code == 403 &&
       kube::Text(response.json(), "details.kind") == "poddisruptionbudget") ||
      absl::StrContains(response.message, "more than one PodDisruptionBudget");
  if (response.ok()) {
    reply.kind = success;
  } else if (response.code == 404 || response.Gone()) {
    reply.kind = Reply::Kind::kGone;
  } else if ((response.code == 429 && !overloaded) || budget_is_stuck) {
    reply.kind = Reply::Kind::kRefused;
  } else if (response.code == 403) {
    reply.kind = Reply::Kind::kForbidden;
    reply.message =
        absl::StrCat("the agent needs permission to ",
                     success == Reply::Kind::kEvicted ? "create pods/eviction" : "delete pods",
                     ": ", response.message);
  }
  return reply;
}

absl::StatusOr<sdk::Supply> ParseCustomSupply(const Json& resource) {
  const Json* amounts = &kube::At(resource, "status.resources.allocatable");
  if (!amounts->is_object()) amounts = &kube::At(resource, "status.resourceAllocatable");
  sdk::Supply supply;
  if (!amounts->is_object()) return supply;
  for (const auto& item : amounts->items()) {
    const Json& value = item.value();
    const double amount =
        ParseQuantity(value.is_string() ? value.get<std::string>() : kube::Dump(value))
            .value_or(-1);
    // What cannot be read is left out, and so never counts as short.
    if (amount >= 0) supply[item.key()] = amount;
  }
  return supply;
}

class KubeCluster final : public Cluster {
 public:
  KubeCluster(const module::NodeCluster& cluster, std::string node_name)
      : cluster_(cluster), client_(*cluster.client), node_name_(std::move(node_name)) {}

  void Remove(const Removal& removal, const std::function<void(Reply)>& reply) override {
    const auto& metadata = removal.pod->metadata();
    const bool killed = removal.urgency == sdk::Urgency::kEmergency;
    const bool soft = removal.urgency == sdk::Urgency::kSoft;
    // The drain webhook may hold a soft Eviction for most of the API server's 34 s.
    const kube::DeleteOptions options = {
        .uid = metadata.uid(),
        .grace_seconds = absl::ToInt64Seconds(absl::Ceil(removal.grace, absl::Seconds(1))),
        .timeout = absl::Seconds(soft ? 35 : 15)};

    // An Eviction sets this condition itself, but kubelet may report the dead container first.
    if (killed || removal.deletion) {
      const kube::Response marked = MarkDisrupted(removal);
      if (marked.code == 0) return reply({.message = marked.message});
    }
    if (!removal.deletion) {
      std::map<std::string, std::string> annotations;
      if (soft) annotations[podstate::kDrainRequest] = "true";
      const Reply answer =
          Classify(client_.Evict(metadata.namespace_(), metadata.name(), options, annotations),
                   Reply::Kind::kEvicted);
      if (!killed || answer.kind != Reply::Kind::kRefused) return reply(answer);
    }
    reply(Classify(client_.Delete(podstate::PathOf(*removal.pod), options), Reply::Kind::kDeleted));
  }

  void Record(const Notice& notice) override {
    const auto record = [&](kube::ObjectRef object, const std::string& message) {
      cluster_.events->Record(
          {std::move(object), notice.warning, notice.reason, Printable(message)});
    };
    // kubectl describe finds a Node's Events by its name in place of a UID.
    if (!notice.pod) return record({"v1", "Node", "", node_name_, node_name_}, notice.message);
    const auto& metadata = notice.pod->metadata();
    const std::string& ns = metadata.namespace_();
    record(podstate::RefOf(*notice.pod), notice.message);

    const metav1::OwnerReference* owner = FindController(*notice.pod);
    if (!notice.on_owner || !owner) return;
    const std::string message =
        absl::StrCat("Pod ", metadata.name(), " on ", node_name_, ": ", notice.message);
    record({owner->apiversion(), owner->kind(), ns, owner->name(), owner->uid()}, message);
    // The agent may not read ReplicaSets, but their names tell their Deployments.
    const std::string* hash = FindLabel(*notice.pod, "pod-template-hash");
    absl::string_view deployment = owner->name();
    if (owner->kind() == "ReplicaSet" && hash && absl::ConsumeSuffix(&deployment, "-" + *hash)) {
      record({"apps/v1", "Deployment", ns, std::string(deployment)}, message);
    }
  }

  absl::Status SetTaints(const std::set<std::string>& prefixes,
                         const std::set<Taint>& wanted) override {
    const auto node = cluster_.node->Get(node_name_);
    if (!node) return absl::OkStatus();
    std::set<Taint> missing = wanted;
    bool changed = false;
    Json taints = Json::array();
    for (const corev1::Taint& taint : node->spec().taints()) {
      const bool ours = prefixes.contains(taint.key().substr(0, taint.key().find('/')));
      if (ours && missing.erase({taint.key(), taint.effect()}) == 0) {
        changed = true;
        continue;
      }
      Json& kept = taints.emplace_back(Json{{"key", taint.key()}, {"effect", taint.effect()}});
      if (!taint.value().empty()) kept["value"] = taint.value();
      if (taint.timeadded().seconds() > 0) {
        kept["timeAdded"] = kube::FormatTimestamp(ToTime(taint.timeadded()));
      }
    }
    if (!changed && missing.empty()) return absl::OkStatus();
    for (const auto& [key, effect] : missing) taints.push_back({{"key", key}, {"effect", effect}});
    // The list is replaced whole, so the version keeps us from undoing someone else's change.
    const Json patch = {{"metadata", {{"resourceVersion", node->metadata().resourceversion()}}},
                        {"spec", {{"taints", taints}}}};
    return client_.Patch(kube::kNodes.Path("", node_name_), kube::kMergePatch, patch).status();
  }

  NodeFacts Facts(bool wants_supply) override {
    NodeFacts facts;
    if (const auto node = cluster_.node->Get(node_name_)) {
      for (const auto& [name, quantity] : node->status().allocatable()) {
        if (const auto amount = ParseQuantity(quantity.string()); amount.ok()) {
          facts.allocatable[name] = *amount;
        }
      }
    }
    if (const auto own = cluster_.spillway_node->Get(node_name_)) {
      facts.breaker_open = kube::Flag(*own, "spec.breaker.open");
    }
    if (wants_supply) {
      facts.custom_supply = CustomSupply();
    } else {
      custom_.reset();
      facts.custom_supply = sdk::Supply();
    }
    return facts;
  }

  void Interrupt() override { client_.stop.request_stop(); }

 private:
  kube::Response MarkDisrupted(const Removal& removal) {
    const auto& metadata = removal.pod->metadata();
    const Json condition = {{"type", "DisruptionTarget"},
                            {"status", "True"},
                            {"reason", "TerminationBySpillway"},
                            {"message", Printable(removal.reason, 1000)},
                            {"lastTransitionTime", kube::FormatTimestamp(absl::Now())}};
    return client_.Patch(podstate::PathOf(*removal.pod, "status"), kube::kStrategicPatch,
                         {{"metadata", {{"uid", metadata.uid()}}},
                          {"status", {{"conditions", Json::array({condition})}}}},
                         kube::kProtobuf);
  }

  // Watched only while it matters, since most clusters have no such resource.
  absl::StatusOr<std::optional<sdk::Supply>> CustomSupply() {
    if (!custom_) {
      custom_.emplace(*cluster_.client,
                      kube::Query{kCustomNodeResources, "", "metadata.name=" + node_name_},
                      kube::FromJson<sdk::Supply>(ParseCustomSupply));
    }
    const absl::Status health = custom_->health();
    if (absl::IsNotFound(health)) return std::nullopt;
    // An empty supply condemns nobody.
    if (!custom_->synced() && absl::IsUnavailable(health)) return sdk::Supply();
    if (!health.ok()) {
      return absl::Status(health.code(), absl::StrCat("customnoderesources: ", health.message()));
    }
    const auto supply = custom_->Get(node_name_);
    return supply ? std::optional(*supply) : std::nullopt;
  }

  const module::NodeCluster cluster_;
  InterruptibleClient client_;
  const std::string node_name_;
  std::optional<kube::Informer<sdk::Supply>> custom_;
};

}  // namespace

std::unique_ptr<Cluster> NewKubeCluster(const module::NodeCluster& cluster, std::string node_name) {
  return std::make_unique<KubeCluster>(cluster, std::move(node_name));
}

}  // namespace spillway::eviction
