#include "agent/incident/report.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <cmath>
#include <csignal>

#include "agent/base/text.h"
#include "agent/incident/tallies.h"
#include "agent/podstate/original_limits.h"
#include "agent/podstate/owner.h"
#include "sdk/container.h"

namespace spillway::incident {
namespace {

using Type = module::Incident::Type;

// The schema has the same bounds.
constexpr int kMostEarlier = 20;
constexpr int kMostActions = 12;
constexpr size_t kLongestText = 500;

void SetTime(absl::Time time, google::protobuf::Timestamp* stamp) {
  stamp->set_seconds(absl::ToUnixSeconds(time));
}

void Fill(const limit::Process& process, Spec::Process* out) {
  out->set_name(Printable(process.name, 64));
  out->set_pid(process.pid);
  out->set_resident_bytes(process.resident.real());
}

std::string ReasonOf(const Report& report) {
  if (!report.what.reason.empty() || report.what.type != Type::kOomKill) return report.what.reason;
  if (!report.kernel_kill) return "The kernel killed a process for want of memory.";
  return report.kernel_kill->own_limit
             ? "The kernel killed a process at the container's own limit."
             : "The kernel killed a process because the node was out of memory.";
}

// An eviction is of the whole pod, and is told by its largest container.
std::string ContainerOf(const Report& report) {
  if (!report.what.container.empty()) return report.what.container;
  if (report.evidence) return report.evidence->container;
  const auto& containers = report.what.pod->spec().containers();
  return containers.size() == 1 ? containers[0].name() : "";
}

void SetEvidence(const Report& report, Spec& spec) {
  const Pod& pod = *report.what.pod;
  const std::string name = ContainerOf(report);
  const corev1::Container* container = FindContainer(pod, name);
  const std::optional<Bytes> limit = podstate::OriginalLimit(pod, name);
  const std::optional<Bytes> request = DeclaredMemoryRequest(pod, name);
  spec.set_container(name);
  spec.set_image(container ? Printable(container->image(), kLongestText) : "");
  spec.set_limit(limit ? FormatBytesExactly(*limit) : "");
  // A Guaranteed pod's request is raised with its limit.
  spec.set_request(request ? FormatBytesExactly(std::min(*request, limit.value_or(*request))) : "");

  limit::Evidence evidence = report.evidence ? *report.evidence : limit::Evidence();
  evidence.peak = std::max(evidence.peak, report.what.usage);
  spec.clear_curve();
  for (const limit::Sample& sample : evidence.samples) {
    Spec::Sample& point = *spec.add_curve();
    const absl::Duration before = evidence.samples.back().time - sample.time;
    point.set_seconds_before(std::round(absl::ToDoubleSeconds(before) * 100) / 100);
    point.set_anonymous_bytes(sample.anonymous.real());
    point.set_shared_bytes(sample.shared.real());
    point.set_kernel_bytes(sample.kernel.real());
    point.set_cache_bytes(sample.cache.real());
  }
  spec.clear_processes();
  for (const limit::Process& process : evidence.processes) Fill(process, spec.add_processes());
  spec.clear_kernel_victim();
  if (report.kernel_kill) Fill(report.kernel_kill->victim, spec.mutable_kernel_victim());
  spec.clear_log_lines();
  for (const std::string& line : report.log_lines) spec.add_log_lines(Printable(line, 200));

  const bool met_limit = report.what.type != Type::kEviction && report.what.plugin.empty() &&
                         (!report.kernel_kill || report.kernel_kill->own_limit);
  const bool cut_short = spec.pod().action() != "raised";
  // It went for something other than its use of memory, such as the disk.
  if (report.what.type == Type::kEviction && report.what.usage == Bytes())
    return spec.clear_curve();
  const limit::Diagnosis diagnosis =
      limit::Diagnose(evidence, met_limit ? limit : std::nullopt, report.finished && !cut_short);
  spec.set_diagnosis(diagnosis.kind);
  spec.set_advice(diagnosis.advice);
  spec.set_suggested_limit(
      diagnosis.suggested_limit > Bytes() ? FormatBytesExactly(diagnosis.suggested_limit) : "");
}

const Spec::Occurrence* FindOccurrence(const Spec& spec, const std::string& uid) {
  if (spec.pod().uid() == uid) return &spec.pod();
  const auto found =
      absl::c_find_if(spec.earlier_pods(), [&](auto& it) { return it.uid() == uid; });
  return found == spec.earlier_pods().end() ? nullptr : &*found;
}

Tally TallyOf(const Report& report) {
  Tally tally;
  tally.set_date(kube::FormatDate(report.time));
  tally.set_pool(report.pool);
  auto& counts = *tally.mutable_counts();
  if (report.what.type != Type::kOomKill) {
    counts[ActionKey(report.what.type == Type::kRescue, report.what.dry_run)] = 1;
    return tally;
  }
  const auto& kill = report.kernel_kill;
  counts[!kill ? kCauseUnknown : kill->own_limit ? kAtLimit : kAtNode] = 1;
  if (report.foreseen) counts[kForeseen] = 1;
  return tally;
}

void MakeLatest(const Report& report, Spec& spec) {
  const Pod& pod = *report.what.pod;
  auto& earlier = *spec.mutable_earlier_pods();
  if (spec.has_pod()) *earlier.Add() = spec.pod();
  earlier.erase(std::remove_if(earlier.begin(), earlier.end(),
                               [&](const auto& it) { return it.uid() == Uid(pod); }),
                earlier.end());
  earlier.DeleteSubrange(0, std::max(0, earlier.size() - kMostEarlier));
  Spec::Occurrence& latest = *spec.mutable_pod();
  latest.set_name(pod.metadata().name());
  latest.set_uid(Uid(pod));
  latest.set_restarts(report.run);
  latest.set_action(report.what.action);
  SetTime(report.time, latest.mutable_time());

  Spec::Action& action = *spec.add_actions();
  SetTime(report.time, action.mutable_time());
  action.set_pod(latest.name());
  action.set_action(report.what.action);
  action.set_reason(Printable(ReasonOf(report), kLongestText));
  action.set_plugin(Printable(report.what.plugin, 128));
  spec.mutable_actions()->DeleteSubrange(0, std::max(0, spec.actions_size() - kMostActions));
  if (!spec.has_first_seen()) SetTime(report.time, spec.mutable_first_seen());
  spec.mutable_last_seen()->set_seconds(
      std::max(spec.last_seen().seconds(), absl::ToUnixSeconds(report.time)));
}

}  // namespace

Spec::Workload WorkloadOf(const Pod& pod) {
  podstate::Owner owner = podstate::OwnerOf(pod);
  const size_t dash = owner.name.rfind('-');
  const std::string suffix = dash == std::string::npos ? "" : owner.name.substr(dash + 1);
  if (owner.kind == "Job" && suffix.size() == 8 && absl::c_all_of(suffix, absl::ascii_isdigit)) {
    // A CronJob names each Job for the minute of its run.
    owner = {"CronJob", owner.name.substr(0, dash)};
  } else if (owner.kind == "Pod" && !pod.metadata().generatename().empty()) {
    owner.name = std::string(absl::StripSuffix(pod.metadata().generatename(), "-"));
  }
  Spec::Workload workload;
  workload.set_kind(Printable(owner.kind, 100));
  workload.set_name(Printable(owner.name, 253));
  return workload;
}

Spec SubjectOf(const Report& report, const std::string& node) {
  constexpr const char* kTypes[] = {"Rescue", "Eviction", "OOMKill"};
  Spec spec;
  spec.set_type(kTypes[static_cast<int>(report.what.type)]);
  spec.set_dry_run(report.what.dry_run);
  spec.set_node(node);
  *spec.mutable_workload() = WorkloadOf(*report.what.pod);
  spec.set_container(ContainerOf(report));
  return spec;
}

bool SameSubject(const Spec& a, const Spec& b) {
  const auto subject = [](const Spec& it) {
    return std::tuple(it.type(), it.dry_run(), it.node(), it.container(), it.workload().kind(),
                      it.workload().name());
  };
  return subject(a) == subject(b);
}

bool Merge(const Report& report, Spec& spec) {
  const module::Incident& what = report.what;
  const Spec::Occurrence* known = FindOccurrence(spec, Uid(*what.pod));
  const bool counted = known && known->restarts() >= report.run && !what.again;
  if (what.action.empty()) {
    if (known != &spec.pod() || known->restarts() != report.run) return false;
  } else if (counted && (known->restarts() > report.run || what.type != Type::kRescue) &&
             known->action() == what.action) {
    return false;
  } else {
    spec.set_count(spec.count() + !counted);
    if (!counted) AddTally(TallyOf(report), *spec.mutable_tallies());
    MakeLatest(report, spec);
  }
  SetEvidence(report, spec);
  return true;
}

bool Foresaw(const Report& decision, const Report& kill) {
  // A pod's status rounds the time of a kill down to the second.
  const absl::Duration before = kill.time + absl::Seconds(1) - decision.time;
  if (!decision.what.dry_run || before < absl::ZeroDuration()) return false;
  const bool at_node = kill.kernel_kill && !kill.kernel_kill->own_limit;
  return (Uid(*decision.what.pod) == Uid(*kill.what.pod) && decision.run == kill.run) ||
         (at_node && decision.what.type == Type::kEviction && before < absl::Minutes(1));
}

std::vector<Report> OomKillsOf(const PodPtr& pod) {
  std::vector<Report> kills;
  for (const auto* list :
       {&pod->status().initcontainerstatuses(), &pod->status().containerstatuses()}) {
    for (const corev1::ContainerStatus& status : *list) {
      const auto add = [&](const corev1::ContainerState& state, int run) {
        // On cgroup v1 containerd also gives this reason to one that only waited at its limit.
        if (state.terminated().reason() != "OOMKilled" ||
            state.terminated().exitcode() != 128 + SIGKILL)
          return;
        kills.push_back({{Type::kOomKill, pod, status.name(), "oom-killed"},
                         ToTime(state.terminated().finishedat()),
                         std::max(run, 0)});
      };
      // While it waits to restart, the count is still that of the run that ended.
      add(status.laststate(), status.restartcount() - !status.state().has_waiting());
      add(status.state(), status.restartcount());
    }
  }
  return kills;
}

}  // namespace spillway::incident
