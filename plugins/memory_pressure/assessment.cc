#include "plugins/memory_pressure/assessment.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include "sdk/vetting.h"

namespace spillway::memory {
namespace {

using sdk::Level;

// From a SIGKILL until the memory is back, on a busy node.
constexpr double kExitSeconds = 0.25;
constexpr absl::Duration kPresent = absl::Milliseconds(10);

// When the pod came to this node, or failing that was made.
std::optional<absl::Time> StartOf(const Pod& pod) {
  if (pod.status().has_starttime()) return ToTime(pod.status().starttime());
  if (pod.metadata().has_creationtimestamp()) return ToTime(pod.metadata().creationtimestamp());
  return std::nullopt;
}

Member MemberOf(const Pod& pod) {
  return {KeyOf(Uid(pod)), StartOf(pod).value_or(absl::InfinitePast())};
}

bool InScope(const sdk::KnownPod& known, const Scope& scope) {
  return !scope.numa_nodes || absl::c_any_of(known.confined_to, [&](kernel::NodeSet nodes) {
    return (nodes & ~scope.numa_nodes) == 0;
  });
}

std::string NameOutsider(const Evidence& evidence, const Scope& scope, Bytes fall) {
  if (!scope.cgroup.empty()) return absl::StrCat("a cgroup in ", scope.cgroup, " of no known pod");
  if (scope.numa_nodes) return "something that is not confined to this NUMA node";
  const std::optional<Key> key = evidence.history.GrowingService(fall);
  for (const std::string& cgroup : evidence.host.View().roster->services) {
    if (key == KeyOf(cgroup)) return "cgroup " + cgroup;
  }
  return "something outside the pods";
}

Shortage ShortageOf(const Evidence& evidence, const Scope& scope, Level level,
                    const Growth& growth) {
  const sdk::NodeView& view = evidence.host.View();
  const auto& config = evidence.host.Config<MemoryConfig>();
  const Bytes left = scope.headroom->left;
  const bool critical = level == Level::kCritical;
  const bool under_critical = critical && left < scope.marks.critical;
  const Bytes mark = under_critical          ? scope.marks.critical
                     : level == Level::kSoft ? scope.marks.soft
                                             : scope.marks.hard;
  return {
      .level = level,
      .local_kill = critical && view.may_kill,
      .under_critical = under_critical,
      // A stall is soft pressure with no deficit, and one pod goes for it.
      .deficit = level == Level::kSoft ? std::max(mark - left, Bytes(1)) : mark - left,
      // The margin is never worth overriding a budget for; the hard level gets it.
      .minimum_reclaim = critical ? Bytes() : config.minimum_reclaim,
      .outside_grower = growth.outside,
      .allowance = view.growers_only ? 0 : config.victim_limit - evidence.ledger.Victims(),
      .allowance_before_grower = view.burst - evidence.ledger.Victims(growth.grower),
      .trifle =
          growth.fall > Bytes() ? std::max(kNoise, scope.trace.FallPerSecond() / 10) : Bytes(),
  };
}

}  // namespace

Assessment Assess(const Evidence& evidence, const Scope& scope, Level level) {
  const sdk::NodeView& view = evidence.host.View();
  const auto& config = evidence.host.Config<MemoryConfig>();
  const Survey& survey = evidence.history.latest();
  const absl::Time now = evidence.host.Now();

  std::vector<Member> members;
  for (const sdk::KnownPod& known : view.roster->pods) {
    if (InScope(known, scope)) members.push_back(MemberOf(*known.pod));
  }
  const Growth growth = evidence.history.Explain(scope.name, scope.marks.hard, members);
  Assessment result = {.roster = view.roster,
                       .shortage = ShortageOf(evidence, scope, level, growth)};
  if (growth.outside) result.grower_name = NameOutsider(evidence, scope, growth.fall);
  std::optional<absl::Duration> longest_grace;
  if (!result.shortage.local_kill) {
    longest_grace = level == Level::kSoft ? absl::InfiniteDuration() : config.hard_grace;
  }

  result.consumers.reserve(view.roster->pods.size());
  for (const sdk::KnownPod& known : view.roster->pods) {
    const Pod& pod = *known.pod;
    const Member member = MemberOf(pod);
    const auto sample = survey.pods.find(member.key);
    if (sample == survey.pods.end()) continue;
    const auto grown = growth.grown.find(member.key);
    Consumer consumer = {
        .known = &known,
        .usage = sample->second.usage,
        .held = sample->second.usage,
        .request = known.memory_request,
        .grown = grown == growth.grown.end() ? Bytes() : grown->second,
        .priority = pod.spec().priority(),
        .reclaimed = IsReclaimed(pod),
        .daemon_set = IsDaemonSetPod(pod),
        .fit_for_soft = FindController(pod) && !sdk::DeclinesSoftEviction(pod) &&
                        now - StartOf(pod).value_or(now) >= config.soft_min_age,
        .in_scope = InScope(known, scope),
        .measured = sample->second.measured,
        .withheld = view.withheld.contains(Uid(pod)),
        .grower = growth.grower == member.key,
        .shield = known.shield,
    };
    if (result.shortage.under_critical && consumer.grown > Bytes()) {
      consumer.racing = evidence.history.GrowthPerSecond(member, kPresent).real() * kExitSeconds >
                        std::max(scope.headroom->left, kNoise).real();
    }
    if (scope.numa_nodes && !consumer.in_scope) consumer.held = {};
    if (scope.numa_nodes && consumer.in_scope && consumer.usage > Bytes()) {
      const auto held = evidence.reader.NumaUsage(known.cgroup, scope.numa_nodes);
      consumer.measured &= evidence.problems.Check(held, now);
      // This read is later than the headroom's, so what a victim has freed since is in neither.
      if (held.ok() && !view.flights.contains(Uid(pod))) {
        consumer.held = std::min(consumer.usage, *held);
      }
    }
    if (consumer.grower || view.flights.contains(Uid(pod))) {
      const bool growing = evidence.history.IsGrowing(member);
      consumer.departure =
          evidence.ledger.DepartureOf(view, Uid(pod), consumer.usage, growing, longest_grace, now);
      // A pod that has settled within its request has only taken what is its own.
      consumer.grower &= growing || consumer.reclaimed || consumer.usage > consumer.request;
    }
    if (consumer.grower) {
      result.grower = member.key;
      result.grower_name = "pod " + FullName(pod);
    }
    result.consumers.push_back(consumer);
  }
  return result;
}

std::string ReasonFor(const Consumer& victim, const Scope& scope, const Assessment& assessment) {
  const Shortage& shortage = assessment.shortage;
  const Bytes left = scope.headroom->left;
  // Rounded down, or it would often read the same as the mark that it has just passed.
  const Bytes shown = left < MiB(10) ? left : MiB(left.count() / MiB(1).count());
  std::string reason = absl::StrCat("Memory headroom (", scope.name, ") is ", FormatBytes(shown),
                                    " of ", FormatBytes(scope.headroom->capacity), ", ");
  if (shortage.under_critical) {
    absl::StrAppend(&reason, "under the critical mark of ", FormatBytes(scope.marks.critical));
  } else if (shortage.level == Level::kSoft) {
    absl::StrAppend(&reason, left < scope.marks.soft ? "under" : "with a sustained stall, near",
                    " the soft mark of ", FormatBytes(scope.marks.soft));
  } else {
    absl::StrAppend(&reason, left < scope.marks.hard ? "under" : "within minimumReclaim of",
                    " the hard mark of ", FormatBytes(scope.marks.hard));
  }
  if (const Bytes fall = scope.trace.FallPerSecond(); fall >= MiB(1)) {
    absl::StrAppend(&reason, " and falling by ", FormatBytes(fall), "/s");
  }
  if (shortage.level == Level::kCritical && !shortage.under_critical) {
    absl::StrAppend(&reason, ", too fast to wait for an Eviction");
  }
  absl::StrAppend(&reason, ". The pod uses ", FormatBytes(victim.usage), " and requests ",
                  victim.request > Bytes() ? FormatBytes(victim.request) : "none",
                  victim.reclaimed ? ", with reclaimed QoS." : ".");
  if (victim.grower) {
    absl::StrAppend(&reason, " It caused the fall, growing by ", FormatBytes(victim.grown), ".");
  } else if (victim.racing) {
    absl::StrAppend(&reason, " It is one of those that caused the fall, growing by ",
                    FormatBytes(victim.grown), ".");
  } else if (!assessment.grower_name.empty()) {
    absl::StrAppend(&reason, " The fall was caused by ", assessment.grower_name, ".");
  }
  return reason;
}

std::string WarningFor(const Plan& plan, const Scope& scope, const Assessment& assessment) {
  const std::string start = absl::StrCat("Memory is short (", scope.name, "), ");
  switch (plan.restraint) {
    case Plan::Restraint::kNone:
      return "";
    case Plan::Restraint::kGrowerCannotGo: {
      const auto grower = absl::c_find_if(assessment.consumers, [](auto& c) { return c.grower; });
      return absl::StrCat(
          start, "and the cause is ", assessment.grower_name, ", which cannot be evicted: ",
          grower == assessment.consumers.end() ? "it is not a pod"
                                               : Describe(StandingOf(*grower, assessment.shortage)),
          ". Only reclaimed pods go until headroom is under the critical mark.");
    }
    case Plan::Restraint::kCannotCover:
      return start + "but the pods that may be evicted hold too little to end that, so they stay.";
    case Plan::Restraint::kLimitReached:
      return start + "but victimLimit is reached or the fleet breaker is open: only a grower goes.";
    case Plan::Restraint::kUnreadable:
      return start + "but the files of the pod that might go first cannot be trusted, so it stays.";
  }
  return "";
}

std::vector<sdk::RankedPod> RankingOf(const Assessment& assessment, const History& history) {
  std::vector<sdk::RankedPod> ranking;
  int rank = 0;
  for (const Consumer* consumer : Rank(assessment.consumers, assessment.shortage)) {
    const Standing standing = StandingOf(*consumer, assessment.shortage);
    const bool reclaimed = standing == Standing::kCandidate && consumer->reclaimed;
    ranking.push_back({
        .pod = consumer->known->pod,
        .rank = MayGo(standing) && consumer->measured ? ++rank : 0,
        .standing = !consumer->measured ? "its memory files cannot be trusted"
                    : reclaimed         ? "reclaimed QoS"
                                        : Describe(standing),
        .usage = consumer->usage,
        .request = consumer->request,
        .growth_per_second = history.GrowthPerSecond(MemberOf(*consumer->known->pod)),
        .grower = consumer->grower,
    });
  }
  return ranking;
}

}  // namespace spillway::memory
