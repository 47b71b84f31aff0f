#include "plugins/memory_pressure/scopes.h"

#include <absl/algorithm/container.h>

#include <algorithm>
#include <set>

namespace spillway::memory {

using sdk::Level;

Bytes TrueHeadroom(const kernel::Headroom& shown, const Corrections& corrections, Bytes swap_free,
                   Bytes per_cpu) {
  const Bytes kernel_gain = std::max(Bytes(), shown.kernel - corrections.kernel);
  const Bytes not_to_be_had =
      corrections.protected_cache + std::min(shown.kernel, corrections.kernel_held + kernel_gain);
  const Bytes swapped_since = std::max(Bytes(), corrections.swap_free - swap_free);
  return std::max(shown.free, shown.left - not_to_be_had) + per_cpu +
         std::max(Bytes(), corrections.swappable - swapped_since);
}

void Scopes::FollowRoster() {
  if (roster_ == host_.View().roster) return;
  roster_ = host_.View().roster;
  std::vector<Scope> wanted = {{.name = "node"}};
  if (!roster_->pods_root.empty()) wanted.push_back({.name = "pods", .cgroup = roster_->pods_root});
  std::set<kernel::NodeSet> confinements;
  for (const sdk::KnownPod& known : roster_->pods) {
    confinements.insert(known.confined_to.begin(), known.confined_to.end());
  }
  for (const kernel::NodeSet nodes : confinements) {
    wanted.push_back({.name = "numa" + kernel::FormatNodeSet(nodes), .numa_nodes = nodes});
  }
  for (Scope& scope : wanted) {
    const auto old = absl::c_find_if(scopes_, [&](const Scope& candidate) {
      return candidate.name == scope.name && candidate.cgroup == scope.cgroup;
    });
    if (old != scopes_.end()) scope = std::move(*old);
  }
  scopes_ = std::move(wanted);
}

absl::StatusOr<std::optional<kernel::Headroom>> Scopes::ReadShown(const Scope& scope) {
  if (!scope.cgroup.empty()) return reader_.CgroupHeadroom(scope.cgroup);
  const auto headroom =
      scope.numa_nodes ? reader_.NumaHeadroom(scope.numa_nodes) : reader_.NodeHeadroom();
  if (!headroom.ok()) return headroom.status();
  return std::optional(*headroom);
}

Corrections Scopes::CorrectionsFor(const Scope& scope, const Survey& survey) {
  Corrections sum = {.kernel = scope.headroom->kernel,
                     .swap_free = reader_.last_meminfo().swap_free};
  for (const sdk::KnownPod& known : roster_->pods) {
    if (!IsInScope(known, scope.cgroup, scope.numa_nodes)) continue;
    const Sample& sample = survey.pods.at(KeyOf(Uid(*known.pod)));
    sum.protected_cache += sample.protected_cache;
    sum.kernel_held += sample.kernel_held;
    sum.swappable += sample.swap.possible;
  }
  // Against the node's reclaim, pods have no more protection than the cgroup that holds them all.
  if (sum.protected_cache > Bytes() && scope.cgroup.empty()) {
    sum.protected_cache = std::min(sum.protected_cache, reader_.Protection(roster_->pods_root, ""));
  }
  if (sum.swappable > Bytes()) {
    // What goes to zram still takes memory. Half is a poor ratio of compression.
    const auto zram = reader_.FreeZram();
    problems_.Check(zram, survey.time);
    const Bytes free = sum.swap_free - std::min(sum.swap_free, zram.value_or(sum.swap_free)) / 2;
    sum.swappable = std::min(sum.swappable, free);
    if (!roster_->pods_root.empty()) {
      sum.swappable = std::min(sum.swappable, reader_.SwapAllowed(roster_->pods_root));
    }
  }
  return sum;
}

// The file is slow on a large machine. But a leak empties the CPUs' free lists first, and a victim
// fills them, so near the mark it is read whenever the node's own figure has moved.
void Scopes::ReadZones() {
  const absl::Time now = host_.Now();
  const Bytes shown = reader_.last_meminfo().available.value_or(Bytes());
  const Bytes moved = std::max(shown - zones_read_with_, zones_read_with_ - shown);
  const bool stale = absl::c_any_of(scopes_, [&](const Scope& scope) {
    if (!scope.cgroup.empty() || !scope.headroom) return false;
    const Bytes listed = reader_.PerCpuFree(~kernel::NodeSet{0});
    return std::min(shown, scope.headroom->left - listed) < scope.marks.soft &&
           (moved >= scope.marks.hard / 8 || now - zones_read_at_ >= absl::Seconds(1));
  });
  const bool pressed = level() >= Level::kHard && !scopes_.back().numa_nodes;
  if (!stale && (pressed || now - zones_read_at_ < absl::Seconds(10))) return;
  zones_below_low_ = 0;
  if (const auto zones = reader_.ReadZones(); problems_.Check(zones, now)) {
    for (const auto& [node, sum] : *zones) zones_below_low_ += sum.below_low_watermark;
  }
  zones_read_at_ = now;
  zones_read_with_ = reader_.last_meminfo().available.value_or(Bytes());
}

void Scopes::Read(Survey* survey) {
  FollowRoster();
  const absl::Time now = host_.Now();
  if (zones_read_at_ == absl::InfinitePast()) ReadZones();
  for (Scope& scope : scopes_) {
    const auto shown = ReadShown(scope);
    if (&scope == &scopes_.front()) ReadZones();
    const std::optional<kernel::Headroom> earlier = scope.headroom;
    scope.headroom = problems_.Check(shown, now) ? *shown : std::nullopt;
    if (!scope.headroom) continue;
    kernel::Headroom& headroom = *scope.headroom;
    // A limit that was lowered is no leak, and nor is what the first survey corrects.
    if ((earlier && earlier->capacity != headroom.capacity) ||
        (survey && scope.corrections.kernel == kMaxPlausibleBytes)) {
      scope.trace = {};
    }
    if (survey) scope.corrections = CorrectionsFor(scope, *survey);
    const Bytes per_cpu =
        scope.cgroup.empty()
            ? reader_.PerCpuFree(scope.numa_nodes ? scope.numa_nodes : ~kernel::NodeSet{0})
            : Bytes();
    const Bytes taken = headroom.capacity - TrueHeadroom(headroom, scope.corrections, {}, per_cpu);
    headroom.left =
        TrueHeadroom(headroom, scope.corrections, reader_.last_meminfo().swap_free, per_cpu);
    scope.marks = MarksFor(host_.Config<MemoryConfig>(), headroom.capacity);
    scope.trace.Add(now, headroom.left);
    if (survey) survey->scopes[scope.name] = {scope.cgroup, scope.numa_nodes, headroom.left, taken};
  }
  SetLevels();
}

void Scopes::SetLevels() {
  const absl::Time now = host_.Now();
  const Bytes minimum_reclaim = host_.Config<MemoryConfig>().minimum_reclaim;
  const Level before = level();
  for (Scope& scope : scopes_) {
    scope.level = scope.level_by_marks = Level::kNone;
    if (scope.headroom) {
      const Bytes left = scope.headroom->left;
      Level level = LevelOf(left, scope.marks, scope.trace.FallPerSecond());
      scope.reclaiming =
          level >= Level::kHard || (scope.reclaiming && left < scope.marks.hard + minimum_reclaim);
      if (scope.reclaiming) level = std::max(level, Level::kHard);
      if (scope.stalled && left < scope.marks.soft * 2) level = std::max(level, Level::kSoft);
      scope.level_by_marks = level;
      scope.level = std::max(level, scope.level_by_stall);
    }
    scope.pressed_since =
        scope.level == Level::kNone ? absl::InfiniteFuture() : std::min(scope.pressed_since, now);
    scope.short_since =
        scope.level < Level::kHard ? absl::InfiniteFuture() : std::min(scope.short_since, now);
  }
  if (level() != before) level_since_ = now;
}

std::vector<Scope*> Scopes::ByUrgency() {
  std::vector<Scope*> sorted;
  for (Scope& scope : scopes_) {
    if (scope.headroom) sorted.push_back(&scope);
  }
  absl::c_stable_sort(sorted, [](const Scope* a, const Scope* b) {
    if (a->level != b->level) return a->level > b->level;
    return a->headroom->left - a->marks.hard < b->headroom->left - b->marks.hard;
  });
  return sorted;
}

Level Scopes::level() const {
  Level worst = Level::kNone;
  for (const Scope& scope : scopes_) worst = std::max(worst, scope.level);
  return worst;
}

absl::Duration Scopes::UntilCrossing() const {
  absl::Duration soonest = absl::InfiniteDuration();
  for (const Scope& scope : scopes_) {
    if (scope.headroom) soonest = std::min(soonest, scope.trace.UntilCrossing(scope.marks));
  }
  return soonest;
}

absl::Duration Scopes::Interval() const {
  // The last poll before a crossing is timed to meet it.
  absl::Duration interval = std::clamp(UntilCrossing(), absl::Milliseconds(1), absl::Seconds(1));
  for (const Scope& scope : scopes_) {
    if (scope.headroom) {
      interval = std::min(interval, PollInterval(scope.headroom->left, scope.marks));
    } else if (const auto samples = scope.trace.Samples(); !samples.empty()) {
      // One failed read must not blind us for a whole second.
      interval = std::min(interval, std::max(PollInterval(samples.back().headroom, scope.marks),
                                             (host_.Now() - samples.back().time) / 2));
    }
  }
  return interval;
}

void Scopes::AddTo(sdk::Report& report) const {
  report.level = level();
  report.since = level_since_;
  report.zones_below_low_watermark = zones_below_low_;
}

}  // namespace spillway::memory
