#include "plugins/memory_pressure/scopes.h"

#include <absl/algorithm/container.h>

#include <algorithm>
#include <set>

namespace spillway::memory {
namespace {

using sdk::Level;

constexpr double kStalledPercent = 20;
constexpr double kStalledRefaultsPerSecond = 256;

double Rate(int64_t before, int64_t after, double seconds) {
  // A counter that went backwards says nothing.
  return after < before ? 0 : static_cast<double>(after - before) / seconds;
}

}  // namespace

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

absl::StatusOr<std::optional<kernel::Headroom>> Scopes::Read(const Scope& scope) {
  if (!scope.cgroup.empty()) return reader_.CgroupHeadroom(scope.cgroup);
  const auto headroom =
      scope.numa_nodes ? reader_.NumaHeadroom(scope.numa_nodes) : reader_.NodeHeadroom();
  if (!headroom.ok()) return headroom.status();
  return std::optional(*headroom);
}

void Scopes::Poll() {
  FollowRoster();
  const absl::Time now = host_.Now();
  const auto& config = host_.Config<MemoryConfig>();
  const Level before = level();
  if (now - zones_read_at_ >= absl::Seconds(10) &&
      (before < Level::kHard || scopes_.back().numa_nodes)) {
    zones_read_at_ = now;
    zones_below_low_ = 0;
    if (const auto zones = reader_.ReadZones(); problems_.Check(zones, now)) {
      for (const auto& [node, sum] : *zones) zones_below_low_ += sum.below_low_watermark;
    }
  }

  for (Scope& scope : scopes_) {
    const auto headroom = Read(scope);
    const std::optional<kernel::Headroom> earlier = scope.headroom;
    scope.headroom = problems_.Check(headroom, now) ? *headroom : std::nullopt;
    scope.level = Level::kNone;
    if (scope.headroom) {
      const Bytes left = scope.headroom->left;
      // A limit that was lowered is no leak.
      if (earlier && earlier->capacity != scope.headroom->capacity) scope.trace = {};
      scope.marks = MarksFor(config, scope.headroom->capacity);
      scope.trace.Add(now, left);
      scope.level = LevelOf(left, scope.marks, scope.trace.FallPerSecond());
      scope.reclaiming = scope.level >= Level::kHard ||
                         (scope.reclaiming && left < scope.marks.hard + config.minimum_reclaim);
      if (scope.reclaiming) scope.level = std::max(scope.level, Level::kHard);
      if (scope.stalled && left < scope.marks.soft * 2) {
        scope.level = std::max(scope.level, Level::kSoft);
      }
    }
    scope.pressed_since =
        scope.level == Level::kNone ? absl::InfiniteFuture() : std::min(scope.pressed_since, now);
  }
  if (level() != before) level_since_ = now;
}

// A pod that thrashes at its own limit lifts everyone's stall figures, and is no one else's
// problem.
double Scopes::UnconfinedRefaults(const Survey& survey, double seconds) {
  double rate = 0;
  absl::flat_hash_map<Key, int64_t> counts;
  for (const sdk::KnownPod& known : roster_->pods) {
    const Key key = KeyOf(Uid(*known.pod));
    const auto sample = survey.pods.find(key);
    if (sample == survey.pods.end() || !sample->second.measured) continue;
    counts[key] = sample->second.refaults;
    const auto before = refaults_.find(key);
    if (before == refaults_.end() || before->second >= sample->second.refaults) continue;

    std::vector<std::string> cgroups = {known.cgroup};
    for (const std::string& child : host_.Kernel().Children(known.cgroup)) {
      cgroups.push_back(known.cgroup + "/" + child);
    }
    const bool at_own_limit = absl::c_any_of(cgroups, [&](const std::string& cgroup) {
      const Bytes limit = reader_.Limit(cgroup).value_or(kMaxPlausibleBytes);
      if (limit == kMaxPlausibleBytes) return false;
      const auto memory = reader_.Memory(cgroup);
      return memory.ok() && memory->charged > limit - limit / 10;
    });
    if (!at_own_limit) rate += Rate(before->second, sample->second.refaults, seconds);
  }
  refaults_ = std::move(counts);
  return rate;
}

void Scopes::ReadSlowSigns(const Survey& survey) {
  const absl::Time now = host_.Now();
  const auto activity = reader_.ReadActivity();
  const bool readable = problems_.Check(activity, now);
  // The count of OOM kills is wanted at once; rates need time between their samples.
  if (readable && activity_) activity_->oom_kills = activity->oom_kills;
  if (now - activity_read_at_ < absl::Milliseconds(900)) return;
  const double seconds = absl::ToDoubleSeconds(now - activity_read_at_);
  activity_read_at_ = now;
  kswapd_rate_ = refault_rate_ = 0;
  if (readable && activity_) {
    kswapd_rate_ = Rate(activity_->kswapd_pages, activity->kswapd_pages, seconds);
    refault_rate_ = Rate(activity_->refaults, activity->refaults, seconds);
  }
  if (readable) activity_ = *activity;

  bool suspect = false;
  for (Scope& scope : scopes_) {
    if (scope.numa_nodes) continue;
    // Many kernels are built or booted without pressure stall information.
    const auto pressure = reader_.PressureOf(scope.cgroup);
    if (absl::IsDataLoss(pressure.status())) problems_.Add(pressure.status(), now);
    scope.pressure = pressure.value_or(kernel::Pressure{});
    scope.stalled = scope.headroom && scope.headroom->left < scope.marks.soft * 2 &&
                    scope.pressure.some >= kStalledPercent;
    suspect |= scope.stalled;
  }
  if (!suspect) return refaults_.clear();
  const bool refaulting = UnconfinedRefaults(survey, seconds) >= kStalledRefaultsPerSecond;
  for (Scope& scope : scopes_) scope.stalled &= refaulting;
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
  report.oom_kills = activity_ ? activity_->oom_kills : 0;
  report.kswapd_pages_per_second = kswapd_rate_;
  report.refaults_per_second = refault_rate_;
  report.zones_below_low_watermark = zones_below_low_;
}

}  // namespace spillway::memory
