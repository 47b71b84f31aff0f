#include "plugins/memory_pressure/survey.h"

#include <algorithm>

namespace spillway::memory {
namespace {

constexpr absl::Duration kShownFor = absl::Seconds(15);
constexpr size_t kMostShown = 8;

}  // namespace

void Problems::Add(const absl::Status& status, absl::Time now) {
  ++count_;
  std::erase_if(last_seen_, [&](const auto& seen) { return now - seen.second > kShownFor; });
  const std::string message(status.message());
  if (last_seen_.size() < kMostShown || last_seen_.contains(message)) last_seen_[message] = now;
}

void Problems::AddTo(sdk::Report& report, absl::Time now) const {
  report.read_errors += count_;
  for (const auto& [message, time] : last_seen_) {
    if (now - time <= kShownFor) report.problems.push_back(message);
  }
}

Survey TakeSurvey(sdk::Host& host, kernel::Reader& reader, bool with_services, Problems& problems) {
  const sdk::Roster& roster = *host.View().roster;
  Survey survey = {.time = host.Now()};
  survey.pods.reserve(roster.pods.size());
  Bytes accounted;
  bool all_measured = true;
  for (const sdk::KnownPod& known : roster.pods) {
    Sample& sample = survey.pods[KeyOf(Uid(*known.pod))];
    if (known.cgroup.empty()) continue;
    const auto memory = reader.Memory(known.cgroup);
    if (memory.ok()) {
      sample = {memory->usage - memory->huge, memory->refaults};
      accounted += memory->usage;
    } else if (host.Kernel().HasCgroup(known.cgroup)) {
      problems.Add(memory.status(), survey.time);
      sample.measured = all_measured = false;
    } else {
      problems.AddVanished();
    }
  }

  if (!all_measured && !roster.pods_root.empty()) {
    const auto all = reader.Memory(roster.pods_root);
    for (auto& [key, sample] : survey.pods) {
      if (!sample.measured && all.ok()) sample.usage = std::max(Bytes(), all->usage - accounted);
    }
  }
  if (with_services) {
    for (const std::string& cgroup : roster.services) {
      const auto memory = reader.Memory(cgroup);
      if (memory.ok()) survey.services[KeyOf(cgroup)] = memory->usage;
    }
  }
  return survey;
}

}  // namespace spillway::memory
