#include "agent/rollingset/api/set.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "agent/rollingset/api/change.h"
#include "agent/rollingset/api/keys.h"
#include "agent/traffic/selector.h"

namespace spillway::rollingset {
namespace {

using kube::At;
using kube::Json;
using kube::Text;

// Sums of a few such numbers still fit an int.
constexpr int64_t kLargest = 100'000'000;

constexpr auto kCounts = std::to_array<std::pair<const char*, int Counts::*>>({
    {"replicas", &Counts::replicas},
    {"unassignedStandbyReplicas", &Counts::unassigned_standbys},
    {"workerModeMismatchReplicas", &Counts::mode_mismatches},
    {"allocatedReplicas", &Counts::allocated},
    {"readyReplicas", &Counts::ready},
    {"availableReplicas", &Counts::available},
    {"unavailableReplicas", &Counts::unavailable},
    {"updatedReplicas", &Counts::updated},
    {"completeReplicas", &Counts::complete},
    {"releasingReplicas", &Counts::releasing},
    {"workers", &Counts::workers},
    {"versionCount", &Counts::versions},
    {"coldStandbys", &Counts::cold},
    {"warmStandbys", &Counts::warm},
    {"hotStandbys", &Counts::hot},
});
constexpr auto kConditions = std::to_array<std::pair<const char*, Condition Status::*>>({
    {"Available", &Status::available},
    {"Progressing", &Status::progressing},
    {"ReplicaFailure", &Status::failure},
    {"Reconciling", &Status::reconciling},
    {"Stalled", &Status::stalled},
});

// Reads the spec, and remembers the first thing that is wrong with it.
class SpecReader {
 public:
  explicit SpecReader(const Json& json) : json_(json) {}

  const std::string& problem() const { return problem_; }

  Spec Read() {
    Spec spec;
    spec.replicas = Number("replicas", 1);
    spec.min_ready = absl::Seconds(Number("minReadySeconds", 0));
    spec.paused = kube::Flag(json_, "paused");
    spec.deadline = absl::Seconds(Number("progressDeadlineSeconds", 600));
    spec.history_limit = Number("revisionHistoryLimit", 10);
    spec.all_at_once = Text(json_, "strategy.type") == "Recreate";
    const std::string policy = Text(json_, "strategy.updatePolicy");
    if (policy == "InPlaceOnly") spec.policy = Policy::kInPlaceOnly;
    if (policy == "Recreate") spec.policy = Policy::kRecreate;
    if (const kube::Json& patterns = kube::At(json_, "strategy.restartAnnotations");
        patterns.is_array()) {
      spec.restart_annotations.clear();
      for (const kube::Json& pattern : patterns) {
        if (pattern.is_string()) spec.restart_annotations.push_back(pattern);
      }
    }
    spec.max_surge = ReadBudget("strategy.rollingUpdate.maxSurge");
    spec.max_unavailable = ReadBudget("strategy.rollingUpdate.maxUnavailable");
    spec.ratio = Number("latestVersionRatio", 100);
    for (const Mode mode : kStandbyModes)
      spec.standbys[mode] = Number(absl::StrCat("standby.", NameOf(mode)), 0);
    CheckStrategy(spec);
    CheckTemplate();
    return spec;
  }

 private:
  void Require(bool holds, absl::string_view field, absl::string_view reason) {
    if (!holds && problem_.empty()) problem_ = absl::StrCat("spec.", field, ": ", reason);
  }

  int Number(const std::string& field, int fallback) {
    const int64_t value = kube::Integer(json_, field, fallback);
    Require(value >= 0, field, "must not be negative");
    return static_cast<int>(std::clamp<int64_t>(value, 0, kLargest));
  }

  Budget ReadBudget(const std::string& field) {
    if (At(json_, field).is_null()) return {};
    if (!At(json_, field).is_string()) return {Number(field, 0), false};
    const std::string text = Text(json_, field);
    int value = 0;
    Require(text.ends_with('%') && absl::SimpleAtoi(text.substr(0, text.size() - 1), &value) &&
                value >= 0,
            field, "must be a number of pods or a percentage, such as 25%");
    return {std::max(value, 0), true};
  }

  void CheckStrategy(const Spec& spec) {
    Require(spec.ratio <= 100, "latestVersionRatio", "must be at most 100");
    Require(!spec.max_unavailable.percent || spec.max_unavailable.value <= 100,
            "strategy.rollingUpdate.maxUnavailable", "must be at most 100%");
    Require(spec.max_surge.value > 0 || spec.max_unavailable.value > 0,
            "strategy.rollingUpdate.maxUnavailable", "must not be 0 when maxSurge is 0");
    Require(spec.deadline > spec.min_ready, "progressDeadlineSeconds",
            "must be greater than minReadySeconds");
    Require(!spec.all_at_once || (spec.policy != Policy::kInPlaceOnly && spec.ratio == 100),
            "strategy.type", "Recreate allows neither InPlaceOnly nor a ratio under 100");
  }

  void CheckTemplate() {
    Require(!kube::TextMap(json_, "selector.matchLabels").empty() ||
                !kube::Items(json_, "selector.matchExpressions").empty(),
            "selector", "must not be empty");
    const auto labels = kube::TextMap(json_, "template.metadata.labels");
    Require(traffic::Selector::FromJson(At(json_, "selector")).Matches(labels), "selector",
            "does not match spec.template.metadata.labels");
    for (const char* label : {kRevisionLabel, kModeLabel, kSpareLabel}) {
      Require(!labels.contains(label), "template.metadata.labels",
              absl::StrCat(label, " is set by Spillway; remove it"));
    }
    const Json& containers = kube::Items(json_, "template.spec.containers");
    Require(!containers.empty() && containers[0].is_object(), "template.spec.containers",
            "must list a container");
    for (const char* list : {"initContainers", "volumes", "readinessGates", "schedulingGates"}) {
      const std::string field = absl::StrCat("template.spec.", list);
      Require(At(json_, field).is_null() || At(json_, field).is_array(), field, "must be a list");
    }
    const std::string restart = Text(json_, "template.spec.restartPolicy");
    Require(restart.empty() || restart == "Always", "template.spec.restartPolicy",
            "must be Always");
  }

  const Json& json_;
  std::string problem_;
};

std::string SelectorText(const Json& selector) {
  std::vector<std::string> terms;
  for (const auto& [key, value] : kube::TextMap(selector, "matchLabels"))
    terms.push_back(absl::StrCat(key, "=", value));
  for (const Json& expression : kube::Items(selector, "matchExpressions")) {
    const std::string key = Text(expression, "key");
    const std::string op = Text(expression, "operator");
    std::vector<std::string> values;
    for (const Json& value : kube::Items(expression, "values")) {
      if (value.is_string()) values.push_back(value.get<std::string>());
    }
    if (op == "In" || op == "NotIn") {
      terms.push_back(
          absl::StrCat(key, op == "In" ? " in (" : " notin (", absl::StrJoin(values, ","), ")"));
    } else {
      terms.push_back(op == "Exists" ? key : "!" + key);
    }
  }
  terms.push_back(absl::StrCat(kModeLabel, "=", NameOf(Mode::kActive)));
  return absl::StrJoin(terms, ",");
}

Status ParseStatus(const Json& json) {
  Status status = {.observed_generation = kube::Integer(json, "observedGeneration"),
                   .selector = Text(json, "selector"),
                   .update_revision = Text(json, "updateRevision"),
                   .current_revision = Text(json, "currentRevision"),
                   .check_sum = Text(json, "checkSum")};
  for (const auto& [key, field] : kCounts)
    status.counts.*field = static_cast<int>(kube::Integer(json, key));
  for (const Json& item : kube::Items(json, "conditions")) {
    const auto time = [&item](const char* key) {
      return kube::ParseTimestamp(Text(item, key)).value_or(absl::UnixEpoch());
    };
    for (const auto& [type, field] : kConditions) {
      if (Text(item, "type") != type) continue;
      status.*field = {Text(item, "status"), Text(item, "reason"), Text(item, "message"),
                       time("lastUpdateTime"), time("lastTransitionTime")};
    }
  }
  return status;
}

}  // namespace

const char* NameOf(Mode mode) {
  return std::array{"hot", "warm", "cold", "active"}.at(static_cast<size_t>(mode));
}

int Spec::Surge() const {
  if (all_at_once) return 0;
  const int64_t pods =
      max_surge.percent ? (max_surge.value * replicas + 99) / 100 : max_surge.value;
  return static_cast<int>(std::min(pods, kLargest));
}

int Spec::Unavailable() const {
  if (all_at_once) return 0;
  const int64_t pods =
      max_unavailable.percent ? max_unavailable.value * replicas / 100 : max_unavailable.value;
  return static_cast<int>(std::min<int64_t>(pods == 0 && Surge() == 0 ? 1 : pods, replicas));
}

kube::ObjectRef Set::Ref() const { return {kApiVersion, kKind, ns, name, uid}; }

std::string Set::Path(absl::string_view subresource) const {
  return kSets.Path(ns, name, subresource);
}

Json Set::OwnerReference() const {
  return {{"apiVersion", kApiVersion},
          {"kind", kKind},
          {"name", name},
          {"uid", uid},
          {"controller", true},
          {"blockOwnerDeletion", true}};
}

Set ParseSet(const Json& json) {
  const Json& spec = At(json, "spec");
  SpecReader reader(spec);
  Set set = {.ns = Text(json, "metadata.namespace"),
             .name = Text(json, "metadata.name"),
             .uid = Text(json, "metadata.uid"),
             .resource_version = Text(json, "metadata.resourceVersion"),
             .generation = kube::Integer(json, "metadata.generation"),
             .deleting = !Text(json, "metadata.deletionTimestamp").empty(),
             .annotations = kube::TextMap(json, "metadata.annotations"),
             .spec = reader.Read(),
             .pod_template = std::make_shared<const Json>(At(spec, "template")),
             .revision = Signature(At(spec, "template")),
             .check_sum = Signature({{"spec", spec}, {"labels", At(json, "metadata.labels")}}),
             .selector = SelectorText(At(spec, "selector")),
             .invalid = reader.problem(),
             .status = ParseStatus(At(json, "status"))};
  for (const Json& finalizer : kube::Items(json, "metadata.finalizers")) {
    if (finalizer.is_string()) set.finalizers.push_back(finalizer.get<std::string>());
  }
  return set;
}

Json ToJson(const Status& status) {
  Json json = {{"observedGeneration", status.observed_generation},
               {"selector", status.selector},
               {"updateRevision", status.update_revision},
               {"currentRevision", status.current_revision},
               {"checkSum", status.check_sum},
               {"conditions", Json::array()}};
  for (const auto& [key, field] : kCounts) json[key] = status.counts.*field;
  for (const auto& [type, field] : kConditions) {
    const Condition& condition = status.*field;
    if (condition.status.empty()) continue;
    json["conditions"].push_back(
        {{"type", type},
         {"status", condition.status},
         {"reason", condition.reason},
         {"message", condition.message},
         {"lastUpdateTime", kube::FormatTimestamp(condition.updated)},
         {"lastTransitionTime", kube::FormatTimestamp(condition.transitioned)}});
  }
  return json;
}

uint64_t VersionNumber(const std::string& resource_version) {
  uint64_t number = 0;
  return absl::SimpleAtoi(resource_version, &number) ? number : 0;
}

}  // namespace spillway::rollingset
