#include "plugins/memory_pressure/headroom_policy.h"

#include <absl/algorithm/container.h>

namespace spillway::memory {
namespace {

using sdk::Level;

constexpr absl::Duration kCalmSurveys = absl::Seconds(2);
constexpr absl::Duration kPressedRounds = absl::Milliseconds(500);
// A full survey of a crowded node takes tens of milliseconds, which must not fall across a
// crossing.
constexpr absl::Duration kImminent = absl::Milliseconds(200);
constexpr absl::Duration kCarriedAtMost = absl::Seconds(3);
constexpr int kSuspects = 3;

}  // namespace

// Pods are read before headroom. A victim that is freeing its memory is then credited with too
// much rather than too little, and nobody else dies for the difference. It also means that no kill
// rests on one reading.
void HeadroomPolicy::AddHeadroom(Survey& survey) {
  scopes_.Poll();
  for (const Scope* scope : scopes_.ByUrgency()) {
    survey.headroom[scope->name] = scope->headroom->left;
  }
}

void HeadroomPolicy::Keep(Survey survey) {
  looked_at_ = survey.time;
  ledger_.Watch(host_.View(), survey);
  // From before the pods were known, a fall could be laid at the wrong door.
  if (!surveyed_ || !surveyed_->synced) history_ = {};
  surveyed_ = host_.View().roster;
  history_.Add(std::move(survey));
  ranking_.reset();
}

void HeadroomPolicy::LookInFull() {
  const absl::Time now = looked_in_full_at_ = host_.Now();
  // Services are read only to name a culprit, which must not delay a kill.
  const bool urgent = scopes_.level() == Level::kCritical && round_level_ != Level::kCritical;
  const bool with_services =
      !urgent && now - services_read_at_ >= absl::Seconds(scopes_.level() == Level::kNone ? 10 : 1);
  if (with_services) services_read_at_ = now;

  using Care = kernel::Reader::Care;
  const Care care = scopes_.level() >= Level::kHard ? Care::kThorough : Care::kUsual;
  Survey survey = TakeSurvey(host_, reader_, with_services, care, problems_);
  AddHeadroom(survey);
  if (!urgent) scopes_.ReadSlowSigns(survey);
  Keep(std::move(survey));
}

bool HeadroomPolicy::LookQuickly() {
  const std::vector<Scope*> scopes = scopes_.ByUrgency();
  if (scopes.empty() || !surveyed_ || !surveyed_->synced) return false;
  const Survey& last = history_.latest();
  const auto then = last.headroom.find(scopes[0]->name);
  if (then == last.headroom.end()) return false;
  // Growth of under a tenth of the fall does not count in the ranking.
  const Bytes slack = std::max(MiB(1), (then->second - scopes[0]->headroom->left) / 32);
  Survey survey = TakeQuickSurvey(host_, reader_, last, suspects_, slack, problems_);
  AddHeadroom(survey);
  for (const Scope* scope : scopes_.ByUrgency()) {
    const bool matters = scope->level > Level::kNone || scope->name == then->first;
    if (matters && !AccountsForFall(last, survey, scope->name)) return false;
  }
  Keep(std::move(survey));
  return true;
}

void HeadroomPolicy::Look() {
  const bool hurry = scopes_.level() == Level::kCritical || scopes_.UntilCrossing() < kImminent;
  if (!hurry || host_.Now() - looked_in_full_at_ > kCarriedAtMost || !LookQuickly()) LookInFull();
}

// Nobody goes on a figure that was carried over, and nobody is spared or blamed on one.
bool HeadroomPolicy::NeedsFullSurvey(const Plan& plan) const {
  const Survey& survey = history_.latest();
  return survey.quick && (plan.restraint != Plan::Restraint::kNone ||
                          absl::c_any_of(plan.victims, [&](const Consumer* victim) {
                            return survey.pods.at(KeyOf(Uid(*victim->known->pod))).carried;
                          }));
}

bool HeadroomPolicy::WantsRound(absl::Time now) {
  if (scopes_.level() > round_level_) return true;
  // Headroom that wavers about a mark must not bring a round at every poll.
  if (scopes_.level() != Level::kNone || round_level_ != Level::kNone) {
    if (now - round_at_ >= kPressedRounds) return true;
  }
  if (history_.empty()) return false;
  return absl::c_any_of(scopes_.ByUrgency(), [&](const Scope* scope) {
    const auto then = history_.latest().headroom.find(scope->name);
    if (scope->level < Level::kHard) return false;
    if (then == history_.latest().headroom.end()) return true;
    const Bytes left = scope->headroom->left;
    return then->second - left >= std::max(MiB(1), scope->marks.hard / 32) ||
           (left < scope->marks.critical && then->second >= scope->marks.critical);
  });
}

absl::Duration HeadroomPolicy::Poll() {
  const absl::Time now = host_.Now();
  scopes_.Poll();
  ledger_.Update(host_.View(), now);
  // New pods are surveyed soon, so that their growth has a baseline.
  const bool new_pods = surveyed_ != host_.View().roster &&
                        (!surveyed_ || !surveyed_->synced || now - looked_at_ >= kPressedRounds);
  if (!WantsRound(now) && (new_pods || now - looked_at_ >= kCalmSurveys)) Look();
  if (WantsRound(now)) host_.Wake();
  return std::min(scopes_.Interval(),
                  scopes_.level() == Level::kNone ? kCalmSurveys : kPressedRounds);
}

bool HeadroomPolicy::SoftHasLasted(const Scope& scope) {
  return host_.Now() - scope.pressed_since >= host_.Config<MemoryConfig>().soft_for;
}

Assessment HeadroomPolicy::AssessScope(const Scope& scope, Level level) {
  return Assess({host_, reader_, problems_, history_, ledger_}, scope, level);
}

std::vector<sdk::Target> HeadroomPolicy::Choose(Level level) {
  std::vector<sdk::Target> targets;
  const absl::Time now = host_.Now();
  ledger_.Update(host_.View(), now);
  for (Scope* scope : scopes_.ByUrgency()) {
    if (scope->level < level || (level == Level::kSoft && !SoftHasLasted(*scope))) continue;
    Assessment assessment = AssessScope(*scope, level);
    // Those chosen earlier in this round, for another scope or level, relieve this one too.
    for (Consumer& consumer : assessment.consumers) {
      if (!absl::c_linear_search(chosen_, Uid(*consumer.known->pod))) continue;
      if (consumer.departure == Departure::kStaying && !consumer.grower) {
        --assessment.shortage.allowance;
        --assessment.shortage.allowance_before_grower;
      }
      consumer.departure = Departure::kCredited;
    }
    Plan plan = ChooseVictims(assessment.consumers, assessment.shortage);
    if (NeedsFullSurvey(plan)) {
      LookInFull();
      absl::c_move(Choose(level), std::back_inserter(targets));
      return targets;
    }
    if (warning_.empty()) warning_ = WarningFor(plan, *scope, assessment);
    if (level == Level::kSoft && !plan.victims.empty())
      plan.victims.resize(chosen_.empty() ? 1 : 0);
    // A margin that cannot be had must not keep the node tainted.
    if (level == Level::kHard && plan.victims.empty() && host_.View().flights.empty()) {
      scope->reclaiming = scope->headroom->left < scope->marks.hard;
    }

    for (const Consumer* victim : plan.victims) {
      const std::string& uid = Uid(*victim->known->pod);
      targets.push_back({uid, ReasonFor(*victim, *scope, assessment)});
      chosen_.push_back(uid);
      if (victim->departure == Departure::kStaying) {
        ledger_.Asked(uid, assessment.grower, level == Level::kSoft, now);
      }
    }
    if (!plan.victims.empty() && !decisive_) decisive_.emplace(scope->name, std::move(assessment));
  }
  return targets;
}

absl::StatusOr<sdk::Evictions> HeadroomPolicy::GetEvictPods(const sdk::Pods&) {
  round_at_ = host_.Now();
  chosen_.clear();
  warning_.clear();
  decisive_.reset();
  if (scopes_.level() != Level::kNone || history_.empty()) Look();
  round_level_ = scopes_.level();

  sdk::Evictions evictions;
  for (sdk::Target& target : Choose(Level::kCritical)) {
    evictions.pods.push_back(
        {std::move(target.uid), std::move(target.reason), /*force=*/true, absl::ZeroDuration()});
  }
  return evictions;
}

absl::StatusOr<sdk::Threshold> HeadroomPolicy::ThresholdMet(const sdk::Pods&) {
  // A kill in this round's first step has given the ledger a new pod to watch.
  ledger_.Watch(host_.View(), history_.latest());
  for (const Scope* scope : scopes_.ByUrgency()) {
    const bool hard = scope->level >= Level::kHard;
    if (!hard && !(scope->level == Level::kSoft && SoftHasLasted(*scope))) continue;
    return sdk::Threshold{
        .met = hard ? sdk::Met::kHard : sdk::Met::kSoft,
        .scope = "memory",
        .threshold = (hard ? scope->marks.hard : scope->marks.soft).real(),
        .observed = scope->headroom->left.real(),
        .condition = sdk::Condition{"MemoryPressure", {hard ? "NoSchedule" : "PreferNoSchedule"}},
    };
  }
  return sdk::Threshold{};
}

absl::StatusOr<sdk::Targets> HeadroomPolicy::GetTopEvictionPods(const sdk::TopRequest& request) {
  const auto& config = host_.Config<MemoryConfig>();
  if (request.top_n > 0) return sdk::Targets{Choose(Level::kHard), config.hard_grace};
  ledger_.Update(host_.View(), host_.Now());
  if (host_.Now() - ledger_.last_soft_victim() < config.soft_for) return sdk::Targets{};
  return sdk::Targets{Choose(Level::kSoft)};
}

std::optional<sdk::Report> HeadroomPolicy::MakeReport(bool evidence) {
  if (history_.empty()) return std::nullopt;
  sdk::Report report = {.warning = scopes_.level() == Level::kNone ? "" : warning_};
  scopes_.AddTo(report);
  problems_.AddTo(report, host_.Now());

  std::vector<Scope*> scopes = scopes_.ByUrgency();
  evidence = evidence && decisive_;
  if (evidence) {
    absl::c_stable_partition(scopes, [&](const Scope* s) { return s->name == decisive_->first; });
    ranking_.emplace(RankingOf(decisive_->second, history_), decisive_->second.grower_name);
  } else if (!ranking_ && !scopes.empty()) {
    const Assessment assessment = AssessScope(*scopes[0], std::max(scopes[0]->level, Level::kHard));
    ranking_.emplace(RankingOf(assessment, history_), assessment.grower_name);
  }
  if (ranking_) {
    suspects_.clear();
    for (const sdk::RankedPod& ranked : ranking_->first) {
      if (ranked.grower || (ranked.rank > 0 && ranked.rank <= kSuspects)) {
        suspects_.push_back(KeyOf(Uid(*ranked.pod)));
      }
    }
  }
  for (const Scope* scope : scopes) {
    report.scopes.push_back({.name = scope->name,
                             .level = scope->level,
                             .capacity = scope->headroom->capacity,
                             .headroom = scope->headroom->left,
                             .marks = scope->marks,
                             .fall_per_second = scope->trace.FallPerSecond(),
                             .some_stalled = scope->pressure.some,
                             .full_stalled = scope->pressure.full});
  }
  if (!scopes.empty()) {
    std::tie(report.scopes[0].ranking, report.scopes[0].grower) = *ranking_;
    if (evidence) report.scopes[0].trace = scopes[0]->trace.Samples();
  }
  return report;
}

}  // namespace spillway::memory
