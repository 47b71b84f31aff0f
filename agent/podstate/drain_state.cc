#include "agent/podstate/drain_state.h"

#include <nlohmann/json.hpp>

#include "agent/kube/json.h"

namespace spillway::podstate {
namespace {

using kube::Json;

constexpr int kMillis = 3;

Json Annotation(const Pod& pod, const char* key) {
  const std::string* text = FindAnnotation(pod, key);
  return text ? kube::ParseJson(*text) : Json();
}

std::optional<DrainRecord> ReadRecord(const Pod& pod) {
  const Json json = Annotation(pod, kDrainRecord);
  if (!json.is_object() || kube::Text(json, "uid") != Uid(pod)) return std::nullopt;
  const auto started_at = kube::ParseTimestamp(kube::Text(json, "startedAt"));
  for (const Cause cause : {Cause::kDelete, Cause::kEviction, Cause::kUpdate}) {
    if (!started_at || kube::Text(json, "cause") != NameOf(cause)) continue;
    DrainRecord record = {Uid(pod), *started_at, cause, kube::Text(json, "user")};
    if (const int64_t grace = kube::Integer(json, "grace", -1); grace >= 0)
      record.grace_seconds = grace;
    if (kube::At(json, "owner").is_object()) record.owner = kube::Dump(kube::At(json, "owner"));
    return record;
  }
  return std::nullopt;
}

std::optional<DrainVerdict> ReadVerdict(const Pod& pod, const DrainRecord& record) {
  const Json json = Annotation(pod, kDrainVerdict);
  if (kube::Text(json, "uid") != record.uid ||
      kube::Text(json, "startedAt") != kube::FormatTimestamp(record.started_at, kMillis)) {
    return std::nullopt;
  }
  DrainVerdict verdict = {.clear_at = kube::ParseTimestamp(kube::Text(json, "clearAt")),
                          .unexposed = kube::Flag(json, "unexposed")};
  for (const Json& port : kube::Items(json, "ports")) {
    if (!port.is_number_integer() || port < 1 || port > 65535) return std::nullopt;
    verdict.ports.push_back(port);
  }
  for (const Json& name : kube::Items(json, "waitingFor")) {
    if (name.is_string()) verdict.waiting_for.push_back(name);
  }
  return verdict;
}

}  // namespace

const char* NameOf(Cause cause) {
  if (cause == Cause::kUpdate) return "update";
  return cause == Cause::kDelete ? "delete" : "eviction";
}

std::optional<Drain> ReadDrain(const Pod& pod) {
  const std::optional<DrainRecord> record = ReadRecord(pod);
  if (!record) return std::nullopt;
  const std::string* wait = FindLabel(pod, kWaitLabel);
  const bool isolated = record->cause != Cause::kUpdate;
  if (isolated && !wait) return std::nullopt;
  const std::string* delete_at = FindAnnotation(pod, kDeleteAt);
  return Drain{*record,
               kube::ParseTimestamp(delete_at ? *delete_at : "").value_or(absl::InfiniteFuture()),
               ReadVerdict(pod, *record), isolated, isolated && wait->empty()};
}

bool IsIsolated(const Pod& pod) {
  return FindLabel(pod, kWaitLabel) && ReadDrain(pod).value_or(Drain()).isolated;
}

std::string Encode(const DrainRecord& record) {
  Json json = {{"uid", record.uid},
               {"startedAt", kube::FormatTimestamp(record.started_at, kMillis)},
               {"cause", NameOf(record.cause)},
               {"user", record.user}};
  if (record.grace_seconds) json["grace"] = *record.grace_seconds;
  if (!record.owner.empty()) json["owner"] = kube::ParseJson(record.owner);
  return kube::Dump(json);
}

std::string Encode(const DrainVerdict& verdict, const DrainRecord& record) {
  Json json = {{"uid", record.uid},
               {"startedAt", kube::FormatTimestamp(record.started_at, kMillis)},
               {"ports", verdict.ports},
               {"waitingFor", verdict.waiting_for}};
  if (verdict.clear_at) json["clearAt"] = kube::FormatTimestamp(*verdict.clear_at, kMillis);
  if (verdict.unexposed) json["unexposed"] = true;
  return kube::Dump(json);
}

Labels LabelsOf(const Pod& pod) {
  return {pod.metadata().labels().begin(), pod.metadata().labels().end()};
}

Labels OriginalLabels(const Pod& pod) {
  if (!IsIsolated(pod)) return LabelsOf(pod);
  const Json json = {{"labels", Annotation(pod, kOriginalLabels)}};
  return json["labels"].is_object() ? kube::TextMap(json, "labels") : LabelsOf(pod);
}

bool LeavesByLabel(const Pod& pod) {
  const metav1::OwnerReference* controller = FindController(pod);
  return !controller ||
         (controller->kind() == "ReplicaSet" && controller->apiversion().starts_with("apps/"));
}

}  // namespace spillway::podstate
