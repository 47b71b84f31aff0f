#include "agent/drain/interceptor.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "agent/base/log.h"
#include "agent/base/text.h"
#include "agent/drain/patches.h"
#include "agent/drain/times.h"
#include "agent/kube/backoff.h"
#include "agent/podstate/gates.h"
#include "agent/podstate/rescue_turn.h"
#include "agent/podstate/writes.h"
#include "sdk/status_macros.h"

namespace spillway::drain {
namespace {

using kube::Json;
using podstate::Cause;

constexpr int kMaxConflicts = 10;
constexpr kube::Backoff kConflictBackoff{absl::Milliseconds(2), absl::Milliseconds(200), 1};
constexpr kube::Backoff kErrorBackoff{absl::Milliseconds(50), absl::Milliseconds(500), 0.5};
// With one more call of 10 s, this fits in the webhook's 30 s.
constexpr absl::Duration kLongestRetry = absl::Seconds(19);

constexpr Metric kStarted = {"spillway_drains_started_total", "Pods isolated, by cause."};
constexpr Metric kSkipped = {"spillway_drains_skipped_total",
                             "Exposed pods that went undrained, by reason."};
constexpr Metric kRefused = {"spillway_drains_refused_total",
                             "Evictions that a disruption budget refused."};

bool MayPass(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsResourceExhausted(status) ||
         absl::IsUnauthenticated(status);
}

// An Eviction's review does not bring its pod, and a cache that lags may not show that it serves.
bool MayBeOutdated(const Attempt& attempt, const Pod* cached) {
  if (attempt.cause != Cause::kEviction || attempt.dry_run ||
      (attempt.from_agent && !attempt.asks_for_drain))
    return false;
  if (!cached || IsTerminating(*cached) || (!attempt.uid.empty() && attempt.uid != Uid(*cached)))
    return true;
  // An agent evicts as soon as it sees a rescue's turn, which is what opts the pod in to drain.
  const bool turn_unseen = attempt.from_agent && !podstate::HasTurn(*cached);
  return (!podstate::IsReady(*cached) || turn_unseen) && !podstate::IsIsolated(*cached);
}

}  // namespace

Interceptor::Interceptor(Sources sources)
    : sources_(std::move(sources)),
      holds_(*context_.pods),
      budget_changes_(
          sources_.budgets->Subscribe([this](const auto&, const auto&) { holds_.Recheck(); })) {}

void Interceptor::Review(const module::Admission& admission, const module::Answer& answer) {
  PendingReview review = {ReadAttempt(admission, context_), nullptr, sources_.config(), answer};
  if (review.attempt.cause == Cause::kEviction) {
    review.pod = context_.pods->Get(admission.ns, admission.name);
  } else if (const Json& old = kube::At(*admission.json, "oldObject"); old.is_object()) {
    auto pod = std::make_shared<Pod>();
    kube::DecodeJson(old, *pod);
    review.pod = std::move(pod);
  }
  // The review of a deleted collection has no name.
  review.path =
      review.pod ? podstate::PathOf(*review.pod) : kube::kPods.Path(admission.ns, admission.name);
  const bool reread = MayBeOutdated(review.attempt, review.pod.get());
  if (reread || !AnswerUnlessNew(review)) context_.defer([=, this] { Begin(review, reread); });
}

bool Interceptor::AnswerUnlessNew(const PendingReview& review) {
  Surroundings around;
  if (review.pod) {
    around = {sources_.traffic->ExposureOf(*review.pod).exposed(),
              sources_.traffic->NamespaceOf(review.pod->metadata().namespace_()).terminating};
  }
  const Decision decision = Decide(review.attempt, review.pod.get(), around, review.config);
  if (decision == Decision::kAllow) review.answer({});
  if (decision == Decision::kRepeat) Delay(review);
  return decision != Decision::kBegin;
}

bool Interceptor::IsDenied(const PendingReview& review) const {
  const auto node = context_.nodes->Get(review.pod->spec().nodename());
  return Denies(review.attempt, node && IsDrainingNode(*node, review.config), review.config);
}

// A StatefulSet stops its pods one at a time, but no longer sees one that a drain has taken from
// it.
std::string Interceptor::Predecessor(const PendingReview& review) const {
  const metav1::OwnerReference* set = FindController(*review.pod);
  if (!set || set->kind() != "StatefulSet" || !IsFromOwner(review.attempt) || !IsDenied(review))
    return "";
  for (const PodPtr& other : context_.pods->List(review.pod->metadata().namespace_())) {
    if (!IsTerminating(*other) && FormerController(*other) == set->uid())
      return other->metadata().name();
  }
  return "";
}

void Interceptor::Delay(const PendingReview& review) {
  const Pod& pod = *review.pod;
  const podstate::Drain drain = podstate::ReadDrain(pod).value_or(podstate::Drain());
  const absl::Time now = absl::Now();
  const absl::Duration limit = HoldUntil(drain, review.config, now) - now;
  if (review.attempt.cause == Cause::kEviction) {
    // The dry run checks the budget again, and would refuse the caller who took its last
    // disruption.
    const auto affordable = [this](const Pod& current) {
      return PassesDryRun(
          Covering(sources_.budgets->List(current.metadata().namespace_()), current), current);
    };
    return holds_.Add(pod, limit, affordable,
                      [review] { review.answer({.json_patch = AbsorbPatch(review.attempt)}); });
  }
  if (IsDenied(review)) {
    return review.answer(
        {403,
         absl::StrCat("the pod is draining, and Spillway will delete it once it is idle, by ",
                      kube::FormatTimestamp(drain.delete_at), " at the latest"),
         "Forbidden"});
  }
  holds_.Add(pod, limit, nullptr, [answer = review.answer] { answer({}); });
}

void Interceptor::Begin(PendingReview review, bool reread) {
  const absl::Time deadline = SteadyNow() + std::min(review.config.hold, kLongestRetry);
  absl::Status status = reread ? TryAfresh(review) : TryToBegin(review);
  for (int conflicts = 0, errors = 0;; status = TryAfresh(review)) {
    if (absl::IsAborted(status) && conflicts < kMaxConflicts) {
      absl::SleepFor(kConflictBackoff.Delay(conflicts++));
    } else if (MayPass(status) && SteadyNow() < deadline) {
      absl::SleepFor(kErrorBackoff.Delay(errors++));
    } else {
      break;
    }
  }
  if (status.ok()) return;
  if (review.config.ignore_error)
    return review.pod ? Skip(review, "error", status.message()) : review.answer({});
  review.answer(
      {500, absl::StrCat("Spillway could not drain the pod: ", status.message()), "InternalError"});
}

absl::Status Interceptor::TryAfresh(PendingReview& review) {
  const kube::Response response = context_.client->Get(review.path, kube::kProtobuf);
  absl::StatusOr<Pod> fresh = kube::Decode<Pod>(response);
  // A DELETE was meant for the pod that it was reviewed with, but an Eviction goes by name.
  const bool replaced =
      fresh.ok() && review.attempt.cause == Cause::kDelete && Uid(*fresh) != Uid(*review.pod);
  if (response.Gone() || replaced) {
    review.answer({});
    return absl::OkStatus();
  }
  SPILLWAY_RETURN_IF_ERROR(fresh.status());
  review.pod = std::make_shared<Pod>(*std::move(fresh));
  return AnswerUnlessNew(review) ? absl::OkStatus() : TryToBegin(review);
}

absl::Status Interceptor::TryToBegin(PendingReview& review) {
  const Pod& pod = *review.pod;
  if (const std::string other = Predecessor(review); !other.empty()) {
    review.answer(
        {403, absl::StrCat("the pod ", other, " is draining, and must stop first"), "Forbidden"});
    return absl::OkStatus();
  }
  SPILLWAY_ASSIGN_OR_RETURN(const Budgets budgets, FetchBudgets(*context_.client, pod));
  absl::StatusOr<Start> start = PlanStart(review, budgets);
  if (absl::IsFailedPrecondition(start.status())) {
    // If the budget is about to refuse the Eviction, the pod stays, and no drain was skipped.
    if (review.attempt.cause == Cause::kEviction && !budgets.empty() &&
        !CheckAffordable(*budgets.front()).ok()) {
      review.answer({});
    } else {
      Skip(review, "cannot_leave", start.status().message());
    }
    return absl::OkStatus();
  }
  SPILLWAY_RETURN_IF_ERROR(start.status());
  if (review.attempt.cause == Cause::kEviction && budgets.size() > 1) {
    review.answer({});  // The API server refuses it, in its own words.
    return absl::OkStatus();
  }
  const absl::Status reserved = Reserve(*context_.client, budgets, pod, review.attempt.cause);
  if (!absl::IsResourceExhausted(reserved)) {
    SPILLWAY_RETURN_IF_ERROR(reserved);
  } else if (start->replacement && !budgets.empty() && budgets.front()->needs_all) {
    // The budget needs every replica, so it will allow a disruption only once a successor is Ready.
    start->replacement->uncharged = true;
  } else {
    context_.metrics->Count(kRefused);
    review.answer({429, std::string(reserved.message()), "TooManyRequests", "DisruptionBudget"});
    return absl::OkStatus();
  }
  SPILLWAY_RETURN_IF_ERROR(Isolate(review, *start));
  Delay(review);
  return absl::OkStatus();
}

absl::StatusOr<Interceptor::Start> Interceptor::PlanStart(const PendingReview& review,
                                                          const Budgets& budgets) const {
  const Pod& pod = *review.pod;
  const std::string& ns = pod.metadata().namespace_();
  if (!sources_.policies->synced())
    return absl::UnavailableError("the NetworkPolicies are not listed yet");
  SPILLWAY_ASSIGN_OR_RETURN(const Workload workload, FetchWorkload(*context_.client, pod));
  Ties ties = {
      .exposure = sources_.traffic->ExposureOf(pod),
      .controller = workload.controller,
      .recreate = workload.recreate,
      .policies = PolicySelectors(sources_.policies->List(), sources_.traffic->NamespaceOf(ns)),
      .keep_labels = review.config.keep_labels};
  for (const auto& budget : budgets) ties.budgets.push_back(budget->selector);

  Start start = {.now = absl::Now()};
  start.config = ConfigFor(pod, review.config, context_, &start.problems);
  SPILLWAY_ASSIGN_OR_RETURN(start.remove, LabelsToRemove(pod, ties));
  start.new_controller = NewController(pod, start.remove, ties, workload.parent);
  // A RollingSet's controller has its own rules for when a pod may go.
  if (review.attempt.from_cluster) return start;
  const Departure departure = {.from_owner = IsFromOwner(review.attempt),
                               .held = review.attempt.cause == Cause::kDelete && !IsDenied(review),
                               .labels = start.remove,
                               .can_drop_hash = CanDropHash(pod, ties)};
  SPILLWAY_ASSIGN_OR_RETURN(
      start.replacement,
      PlanReplacement(pod, departure, {workload, ties.exposure, context_.pods->List(ns)},
                      start.config, start.now));
  if (start.replacement) {
    start.remove.clear();
    if (podstate::LeavesByLabel(pod)) start.remove = {kTemplateHash};
  }
  return start;
}

absl::Status Interceptor::Isolate(PendingReview& review, const Start& start) const {
  const PodPtr pod = review.pod;
  const Attempt& attempt = review.attempt;
  const absl::Time delete_at =
      (start.replacement ? start.replacement->until : start.now) + start.config.delete_after;
  const podstate::DrainRecord record = {.uid = Uid(*pod),
                                        .started_at = start.now,
                                        .cause = attempt.cause,
                                        .user = Printable(attempt.user, 256),
                                        .grace_seconds = attempt.grace_seconds,
                                        .replacement = start.replacement};
  const kube::Response response = podstate::PatchMetadata(
      *context_.client, *pod,
      IsolationPatch(*pod, start.remove, record, delete_at, start.new_controller));
  if (response.Gone()) return absl::AbortedError(response.message);
  SPILLWAY_ASSIGN_OR_RETURN(Pod isolated, kube::Decode<Pod>(response));
  review.pod = std::make_shared<Pod>(std::move(isolated));

  std::string message = absl::StrCat(
      "Draining before the ", podstate::NameOf(attempt.cause), " that ", record.user, " asked for",
      start.remove.empty() ? "" : "; labels removed: ", absl::StrJoin(start.remove, ", "), ". It ");
  if (start.replacement) {
    absl::StrAppend(&message, "serves until its successor is Ready, for up to ",
                    FormatRoughly(start.replacement->until - start.now), ", and then ");
  }
  absl::StrAppend(&message, "stops once idle, within ", FormatRoughly(start.config.delete_after),
                  ": by ", kube::FormatTimestamp(delete_at), " at the latest.");
  log::Info(FullName(*pod), ": ", message);
  context_.events->Record({podstate::RefOf(*pod), false, "DrainStarted", message});
  for (const std::string& problem : start.problems)
    context_.events->Record({podstate::RefOf(*pod), true, "BadAnnotation", problem});
  context_.metrics->Count(kStarted, {{"cause", podstate::NameOf(attempt.cause)}});
  return absl::OkStatus();
}

void Interceptor::Skip(const PendingReview& review, const char* label,
                       absl::string_view why) const {
  const std::string message = Printable(absl::StrCat("Spillway did not drain the pod: ", why), 900);
  log::Warning(FullName(*review.pod), ": ", message);
  context_.events->Record({podstate::RefOf(*review.pod), true, "DrainSkipped", message});
  context_.metrics->Count(kSkipped, {{"reason", label}});
  review.answer({.warnings = {message}});
}

}  // namespace spillway::drain
