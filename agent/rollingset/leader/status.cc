#include "agent/rollingset/leader/status.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include "agent/base/text.h"
#include "agent/rollingset/api/keys.h"

namespace spillway::rollingset {
namespace {

constexpr size_t kMessageLimit = 1024;

struct Tally {
  Counts counts;
  absl::Time last_pull = absl::InfinitePast();
  absl::Time next_available = absl::InfiniteFuture();
  const SetPod* slowest = nullptr;
};

void CountActive(const Set& set, const SetPod& pod, absl::Time now, Tally& tally) {
  Counts& counts = tally.counts;
  const bool available = pod.Available(set.spec.min_ready, now);
  ++counts.replicas;
  counts.allocated += pod.scheduled;
  counts.ready += pod.ready;
  counts.available += available;
  counts.complete += available && !pod.update;
  counts.updated += !pod.spare && pod.revision == set.revision && !pod.unverified() &&
                    pod.phase() != Phase::kFailed;
  if (pod.phase() == Phase::kPulled)
    tally.last_pull = std::max(tally.last_pull, pod.update->state.since);
  if (available) return;
  if (pod.ready && !pod.restarting())
    tally.next_available = std::min(tally.next_available, pod.ready_since + set.spec.min_ready);
  if (!tally.slowest || (tally.slowest->trouble.empty() && !pod.trouble.empty()))
    tally.slowest = &pod;
}

Tally Count(const Set& set, const SetPods& pods, absl::Time now) {
  Tally tally;
  Counts& counts = tally.counts;
  absl::flat_hash_set<absl::string_view> revisions;
  revisions.insert(set.revision);
  for (const SetPod* pod : pods) {
    ++counts.workers;
    counts.releasing += pod->releasing;
    if (pod->releasing || pod->finished) continue;
    counts.mode_mismatches += !pod->in_mode;
    if (pod->mode == Mode::kActive) {
      revisions.insert(pod->revision);
      CountActive(set, *pod, now, tally);
      continue;
    }
    counts.unassigned_standbys += !pod->scheduled;
    counts.hot += pod->mode == Mode::kHot;
    counts.warm += pod->mode == Mode::kWarm;
    counts.cold += pod->mode == Mode::kCold;
  }
  counts.versions = static_cast<int>(revisions.size());
  counts.unavailable = std::max(0, set.spec.replicas - counts.available);
  return tally;
}

// The condition's times change with its status or reason, not with its message.
Condition Becomes(const Condition& old, const std::string& status, const std::string& reason,
                  const std::string& message, absl::Time now) {
  return {status, reason, Printable(message, kMessageLimit),
          old.status == status && old.reason == reason ? old.updated : now,
          old.status == status ? old.transitioned : now};
}

std::string WhatBlocks(const RolloutPlan& plan, const Tally& tally, const StatusInputs& inputs) {
  if (!plan.blocked.empty()) return plan.blocked;
  if (!inputs.create_error.empty()) return "a pod cannot be created; see ReplicaFailure";
  if (tally.slowest)
    return absl::StrCat("pod ", tally.slowest->name, ": ", Describe(*tally.slowest));
  return tally.counts.releasing > 0 ? "waiting for pods to leave" : "waiting for the nodes";
}

Condition Progressing(const Set& set, const RolloutPlan& plan, const Tally& tally,
                      const StatusInputs& inputs, absl::Time now) {
  const Condition& old = set.status.progressing;
  if (!set.invalid.empty()) return Becomes(old, "False", kInvalid, set.invalid, now);
  if (set.spec.paused) return Becomes(old, "Unknown", kPaused, "the rollout is paused", now);
  const bool edited = set.generation != set.status.observed_generation;
  if (plan.complete || (old.reason == kComplete && !edited)) {
    return Becomes(old, "True", kComplete,
                   absl::StrCat("revision ", set.revision, " is rolled out"), now);
  }
  const std::string message = WhatBlocks(plan, tally, inputs);
  const auto restart_clock = [&](const char* status, const char* reason) {
    Condition condition = Becomes(old, status, reason, message, now);
    condition.updated = now;
    return condition;
  };
  if (set.revision != set.status.update_revision)
    return restart_clock("True", inputs.reused_revision ? "FoundNewReplica" : "NewReplicaCreated");
  if (old.reason == kPaused) return restart_clock("Unknown", "RollingsetResumed");
  const Counts& before = set.status.counts;
  const Counts& after = tally.counts;
  if (edited || after.updated > before.updated || after.available > before.available ||
      after.workers < before.workers || tally.last_pull >= old.updated + absl::Seconds(1)) {
    return restart_clock("True", "ReplicaUpdated");
  }
  if (now > old.updated + set.spec.deadline)
    return Becomes(old, "False", kDeadlineExceeded, message, now);
  return Becomes(old, old.status, old.reason, message, now);
}

}  // namespace

Report CalculateStatus(const Set& set, const SetPods& pods, const RolloutPlan& plan,
                       const StatusInputs& inputs, absl::Time now) {
  Tally tally = Count(set, pods, now);
  // Conditions are stored to the second.
  const absl::Time second = absl::FromUnixSeconds(absl::ToUnixSeconds(now));
  // A node whose clock is ahead must not hold ours back.
  if (tally.last_pull > now) tally.last_pull = absl::InfinitePast();
  const bool floor_met = tally.counts.available >= set.spec.Floor();
  Status status = {
      .observed_generation = set.generation,
      .counts = tally.counts,
      .selector = set.selector,
      .update_revision = set.revision,
      .current_revision = plan.current_revision,
      .check_sum = set.check_sum,
      .available = Becomes(set.status.available, floor_met ? "True" : "False",
                           floor_met ? "MinimumReplicasAvailable" : "MinimumReplicasUnavailable",
                           absl::StrCat(set.spec.Floor(), " pods must be available"), second),
      .progressing = Progressing(set, plan, tally, inputs, second)};
  if (!inputs.create_error.empty()) {
    status.failure =
        Becomes(set.status.failure, "True", "ReplicaCreateError", inputs.create_error, second);
  }
  const Condition& clock = status.progressing;
  if (clock.status == "False") {
    status.stalled = Becomes(set.status.stalled, "True", clock.reason, clock.message, second);
  } else if (clock.reason != kComplete && !plan.complete) {
    status.reconciling =
        Becomes(set.status.reconciling, "True", "RollingOut", clock.message, second);
  } else if (tally.counts.unavailable > 0) {
    status.reconciling = Becomes(set.status.reconciling, "True", "ReplicasUnavailable",
                                 WhatBlocks(plan, tally, inputs), second);
  }
  absl::Time wake_at = tally.next_available;
  if (clock.status != "False" && clock.reason != kComplete && clock.reason != kPaused)
    wake_at = std::min(wake_at, clock.updated + set.spec.deadline + absl::Seconds(1));
  return {std::move(status), wake_at};
}

}  // namespace spillway::rollingset
