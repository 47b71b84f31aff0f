#include "agent/rollingset/convert/move_plan.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "agent/rollingset/api/change.h"
#include "agent/rollingset/api/keys.h"
#include "agent/rollingset/api/set.h"
#include "agent/rollingset/convert/manifest_text.h"
#include "sdk/status_macros.h"

namespace spillway::rollingset {
namespace {

using kube::At;
using kube::Integer;
using kube::Json;
using kube::Text;
using Kind = MoveStep::Kind;

std::string SourceName(const MoveState& state) {
  return absl::StrCat(state.direction.from.word, "/", state.name);
}
std::string TargetName(const MoveState& state) {
  return absl::StrCat(state.direction.to.word, "/", state.name);
}
int64_t Replicas(const Json& workload) { return Integer(workload, "spec.replicas", 1); }
bool IsDeleting(const Json& object) { return !At(object, "metadata.deletionTimestamp").is_null(); }

template <typename... Words>
absl::Status Refuse(const Words&... words) {
  return absl::FailedPreconditionError(absl::StrCat(words...));
}

// Changes with anything in the source's spec but its size.
std::string Origin(const Json& source) {
  Json spec = At(source, "spec");
  if (spec.is_object()) spec.erase("replicas");
  return absl::StrCat(Text(source, "metadata.uid"), "/", Signature(spec));
}

absl::StatusOr<Json> Converted(const Json& object, const MoveState& state) {
  // As ASCII, because YAML refuses some characters that JSON allows.
  SPILLWAY_ASSIGN_OR_RETURN(const ConvertedText converted,
                            ConvertText(object.dump(-1, ' ', true, Json::error_handler_t::replace),
                                        SourceName(state), state.direction));
  return kube::ParseJson(converted.text);
}

Json Add(const std::string& path, const Json& value) {
  return {{"op", "add"}, {"path", path}, {"value", value}};
}

// The start of a patch that fails with a conflict unless the object is as it was read.
Json IfUnchanged(const Json& object) {
  return Json::array({Add("/metadata/resourceVersion", At(object, "metadata.resourceVersion"))});
}

absl::Status CheckSource(const MoveState& state) {
  const Json& source = state.source;
  const std::string name = SourceName(state);
  for (const Json& owner : kube::Items(source, "metadata.ownerReferences")) {
    if (!kube::Flag(owner, "controller")) continue;
    return Refuse(name, " belongs to ", Text(owner, "kind"), " ", Text(owner, "name"),
                  ", which would create it again; change the kind there");
  }
  std::vector<std::pair<std::string, const Json*>> others;
  for (const Json& service : state.services) others.emplace_back("Service", &service);
  for (const Autoscaler& one : state.autoscalers) others.emplace_back(one.kind.name, &one.object);
  for (const auto& [kind, other] : others) {
    for (const Json& owner : kube::Items(*other, "metadata.ownerReferences")) {
      if (Text(owner, "uid") != Text(source, "metadata.uid")) continue;
      return Refuse(kind, " ", Text(*other, "metadata.name"), " would be deleted with ", name,
                    "; remove its metadata.ownerReferences");
    }
  }
  return absl::OkStatus();
}

// Only when there is a copy to make, so that a move can always be taken back.
absl::Status CheckCopy(const MoveState& state) {
  const Json& source = state.source;
  const std::string name = SourceName(state);
  if (IsDeleting(source)) return Refuse(name, " is being deleted; apply a converted manifest");
  if (kube::Flag(source, "spec.paused"))
    return Refuse(name, " has spec.paused, and a copy would run its newest template; resume it");
  if (Integer(source, "spec.latestVersionRatio", 100) != 100) {
    return Refuse(name, " has spec.latestVersionRatio under 100, and a Deployment would run only ",
                  "its newest template; finish the rollout or undo it");
  }
  if (Text(source, "spec.strategy.type") == "Recreate" && Replicas(source) > 0) {
    return Refuse(name, " has spec.strategy.type Recreate, which forbids old and new pods at ",
                  "once; scale it to 0 first, or change the strategy");
  }
  return absl::OkStatus();
}

absl::StatusOr<Json> NewTarget(const MoveState& state) {
  SPILLWAY_RETURN_IF_ERROR(CheckCopy(state));
  SPILLWAY_ASSIGN_OR_RETURN(Json target, Converted(state.source, state));
  Json& annotations = target["metadata"]["annotations"];
  annotations[kConvertedFrom] = Origin(state.source);
  // By this `kubectl apply` knows which fields a later manifest has dropped.
  const Json applied =
      kube::ParseJson(kube::TextMap(state.source, "metadata.annotations")[kLastApplied]);
  if (const absl::StatusOr<Json> converted = Converted(applied, state); converted.ok())
    annotations[kLastApplied] = kube::Dump(*converted);
  return target;
}

absl::Status CheckTarget(const MoveState& state) {
  if (IsDeleting(state.target))
    return Refuse(TargetName(state), " is being deleted; run this again once it has gone");
  if (At(state.target, "spec.selector") != At(state.source, "spec.selector")) {
    return Refuse(TargetName(state), " exists with another spec.selector, so it is not the same ",
                  "workload; delete or rename one of the two");
  }
  return absl::OkStatus();
}

absl::Status CheckServices(const MoveState& state) {
  for (const Json& service : state.services) {
    const MoveState::Labels selector = kube::TextMap(service, "spec.selector");
    const auto selects = [&](const MoveState::Labels& pod) {
      return absl::c_includes(pod, selector);
    };
    if (selector.empty() || absl::c_none_of(state.source_pods, selects) ||
        absl::c_any_of(state.target_pods, selects) || Replicas(state.source) == 0) {
      continue;
    }
    return Refuse("Service ", Text(service, "metadata.name"), " selects the pods of ",
                  SourceName(state), " but none of ", TargetName(state),
                  "; make its spec.selector use only the template's labels, and run this again");
  }
  return absl::OkStatus();
}

// A RollingSet's manager owns these lists whole, and a Deployment's entry by entry. `all` is the
// set of every field of the target.
void OwnEntries(Json& fields, const Json& all) {
  constexpr std::array kLists = {"f:env", "f:ports", "f:hostAliases", "f:imagePullSecrets",
                                 "f:claims"};
  if (!fields.is_object()) return;
  for (const auto& field : fields.items()) {
    const auto whole = all.find(field.key());
    if (whole == all.end()) continue;
    if (field.value().empty() && absl::c_linear_search(kLists, field.key())) field.value() = *whole;
    OwnEntries(field.value(), *whole);
  }
}

// The target's managedFields, with the source's managers in the place of ours; or null if ours has
// gone. Otherwise server-side apply would conflict with us on every field that it changes.
Json InheritedManagers(const MoveState& state) {
  const auto ours = [](const Json& entry) { return Text(entry, "manager") == kMoveManager; };
  Json entries = kube::Items(state.target, "metadata.managedFields");
  const auto found = absl::c_find_if(entries, ours);
  if (found == entries.end()) return nullptr;
  const Json all = At(*found, "fieldsV1");
  for (Json entry : kube::Items(state.source, "metadata.managedFields")) {
    entry["apiVersion"] = state.direction.to.api_version;
    OwnEntries(entry["fieldsV1"], all);
    if (Text(entry, "subresource") != "status") entries.push_back(std::move(entry));
  }
  entries.erase(std::remove_if(entries.begin(), entries.end(), ours), entries.end());
  // The API server reads an empty list as no change.
  return entries.empty() ? Json::array({Json::object()}) : entries;
}

// The steps that end with a target which can take all the requests.
absl::StatusOr<std::vector<MoveStep>> PrepareTarget(const MoveState& state) {
  const kube::Resource& resource = state.direction.to.resource;
  const std::string name = TargetName(state);
  const int64_t replicas = Replicas(state.source);
  const MoveStep await = {Kind::kAwaitTarget, absl::StrCat("wait for ", name, " to be available")};
  if (state.target.is_null()) {
    SPILLWAY_ASSIGN_OR_RETURN(const Json wanted, NewTarget(state));
    return std::vector<MoveStep>{
        {Kind::kCreate, absl::StrCat("create ", name, " with replicas: ", replicas),
         resource.Collection(state.ns), wanted},
        await};
  }
  SPILLWAY_RETURN_IF_ERROR(CheckTarget(state));
  Json patch = IfUnchanged(state.target);
  std::string update = absl::StrCat("update ", name, " to match ", SourceName(state));
  // A target that somebody else made is taken as it is, but for its size.
  const std::string origin = kube::TextMap(state.target, "metadata.annotations")[kConvertedFrom];
  const bool our_copy = origin.starts_with(Text(state.source, "metadata.uid"));
  if (our_copy && origin != Origin(state.source)) {
    SPILLWAY_ASSIGN_OR_RETURN(Json wanted, NewTarget(state));
    wanted["spec"]["replicas"] = std::max(replicas, Replicas(state.target));
    patch.push_back(Add("/spec", wanted["spec"]));
    patch.push_back(Add("/metadata/annotations", wanted["metadata"]["annotations"]));
  } else if (Replicas(state.target) < replicas) {
    patch.push_back(Add("/spec/replicas", replicas));
  } else if (const Json managers = InheritedManagers(state); our_copy && !managers.is_null()) {
    patch.push_back(Add("/metadata/managedFields", managers));
    update = absl::StrCat("give ", name, " the field managers of ", SourceName(state));
  }
  if (patch.size() > 1) {
    return std::vector<MoveStep>{
        {Kind::kUpdate, update, resource.Path(state.ns, state.name), patch}, await};
  }
  if (const std::string why = WhyUnavailable(state.target); !why.empty())
    return std::vector<MoveStep>{{await.kind, absl::StrCat(await.description, ": ", why)}};
  SPILLWAY_RETURN_IF_ERROR(CheckServices(state));
  return std::vector<MoveStep>();
}

void AddRetargets(const MoveState& state, std::vector<MoveStep>& steps) {
  for (const auto& [kind, object] : state.autoscalers) {
    const Json& reference = At(At(object, "spec"), kind.reference);
    if (Text(reference, "name") != state.name ||
        !Means(Text(reference, "apiVersion"), Text(reference, "kind"), state.direction.from)) {
      continue;
    }
    const std::string name = Text(object, "metadata.name");
    const std::string field = absl::StrCat("/spec/", kind.reference);
    Json patch = IfUnchanged(object);
    patch.push_back(Add(field + "/apiVersion", state.direction.to.api_version));
    patch.push_back(Add(field + "/kind", state.direction.to.name));
    steps.push_back({Kind::kRetarget,
                     absl::StrCat("point ", kind.name, " ", name, " at ", TargetName(state)),
                     kind.resource.Path(state.ns, name), patch});
  }
}

// Scaling down comes first: its controller's deletions wait for a whole drain, while those of the
// garbage collector are held only for a short time.
void AddRetirement(const MoveState& state, std::vector<MoveStep>& steps) {
  const std::string name = SourceName(state);
  const std::string path = state.direction.from.resource.Path(state.ns, state.name);
  if (IsDeleting(state.source)) {
    steps.push_back({Kind::kAwaitDrain, absl::StrCat("wait for ", name, " to go")});
    return;
  }
  if (Replicas(state.source) > 0) {
    Json patch = IfUnchanged(state.source);
    patch.push_back(Add("/spec/replicas", 0));
    steps.push_back({Kind::kScaleDown, absl::StrCat("scale ", name, " to 0"), path, patch});
  }
  if (Replicas(state.source) > 0 || !state.source_pods.empty())
    steps.push_back({Kind::kAwaitDrain, absl::StrCat("wait for the pods of ", name, " to leave")});
  steps.push_back({Kind::kDelete,
                   absl::StrCat("delete ", name, " (", Text(state.source, "metadata.uid"), ")"),
                   path});
}

}  // namespace

std::string WhyUnavailable(const Json& workload) {
  if (Integer(workload, "status.observedGeneration") < Integer(workload, "metadata.generation"))
    return "its controller has not seen it yet";
  const int64_t wanted = Replicas(workload);
  const int64_t available = Integer(workload, "status.availableReplicas");
  const int64_t ratio = Integer(workload, "spec.latestVersionRatio", 100);
  const int64_t updated = Integer(workload, "status.updatedReplicas");
  const bool rolled_out = ratio < 100 || updated >= Integer(workload, "status.replicas");
  if (available >= wanted && rolled_out) return "";
  std::string why = absl::StrCat(available, "/", wanted, " available");
  if (!rolled_out) absl::StrAppend(&why, ", ", updated, " updated");
  for (const Json& condition : kube::Items(workload, "status.conditions")) {
    const std::string state = Text(condition, "type") + "=" + Text(condition, "status");
    if (state == "ReplicaFailure=True" || state == "Progressing=False")
      absl::StrAppend(&why, "; ", Text(condition, "message"));
  }
  return why;
}

absl::StatusOr<std::vector<MoveStep>> PlanMove(const MoveState& state) {
  std::vector<MoveStep> steps;
  if (state.source.is_null()) {
    if (state.target.is_null()) {
      return absl::NotFoundError(absl::StrCat("no ", state.direction.from.name, " ", state.name,
                                              " in namespace ", state.ns,
                                              "; check the name and -n, or give a file with -f"));
    }
    AddRetargets(state, steps);
    return steps;
  }
  SPILLWAY_RETURN_IF_ERROR(CheckSource(state));
  SPILLWAY_ASSIGN_OR_RETURN(steps, PrepareTarget(state));
  AddRetargets(state, steps);
  AddRetirement(state, steps);
  return steps;
}

std::vector<std::string> DroppedFields(const MoveState& state) {
  std::vector<std::string> fields;
  if (!state.direction.to_deployment() || state.source.is_null()) return fields;
  const Spec spec = ParseSet(state.source).spec;
  if (absl::c_any_of(spec.standbys, [](const auto& pool) { return pool.second > 0; }))
    fields.emplace_back("spec.standby");
  if (spec.policy != Spec().policy) fields.emplace_back("spec.strategy.updatePolicy");
  if (spec.restart_annotations != Spec().restart_annotations)
    fields.emplace_back("spec.strategy.restartAnnotations");
  return fields;
}

}  // namespace spillway::rollingset
