#include "plugins/memory_pressure/history.h"

#include <absl/strings/str_join.h>

namespace spillway::memory {

std::optional<absl::Time> StartOf(const Pod& pod) {
  if (pod.status().has_starttime()) return ToTime(pod.status().starttime());
  if (pod.metadata().has_creationtimestamp()) return ToTime(pod.metadata().creationtimestamp());
  return std::nullopt;
}

void History::AddPod(const sdk::KnownPod& known, const Sample& sample, bool leaving,
                     absl::Time now) {
  Curve& curve = pods[KeyOf(Uid(*known.pod))].curve;
  // A guess would pass for growth, or for memory given back.
  if (!sample.measured) return;
  // A pod that we learned of late may have held its memory all along. Start times are whole
  // seconds.
  if (curve.steps.empty() && until > absl::InfinitePast() &&
      StartOf(*known.pod).value_or(absl::InfinitePast()) + absl::Seconds(1) >= until) {
    curve.Add(until, {});
  }
  curve.Add(now, sample.usage);
  // Memory that goes with a container's death was not given back.
  if (leaving || known.pod->status().phase() == "Pending") curve.habit = {};
}

void History::AddServices(const Survey& survey) {
  const absl::Time before = services.empty() ? survey.time : services.begin()->second.seen;
  absl::erase_if(services, [&](const auto& item) { return !survey.services.contains(item.first); });
  for (const auto& [key, usage] : survey.services) {
    Curve& curve = services[key];
    if (curve.steps.empty() && before < survey.time) curve.Add(before, {});
    curve.Add(survey.time, usage);
  }
}

void History::Add(const Survey& survey, const sdk::NodeView& view) {
  // Before the pods are known, their growth would be laid at the wrong door.
  if (!view.roster->synced) return;
  const bool changed = std::exchange(roster_, view.roster) != view.roster;
  if (changed) {
    absl::erase_if(pods, [&](const auto& item) { return !survey.pods.contains(item.first); });
  }
  for (const sdk::KnownPod& known : roster_->pods) {
    const Key key = KeyOf(Uid(*known.pod));
    AddPod(known, survey.pods.at(key), view.flights.contains(Uid(*known.pod)), survey.time);
    if (!changed) continue;
    const Key run = KeyOf(absl::StrJoin(ContainerIds(*known.pod), ","));
    if (std::exchange(pods[key].run, run) != run) pods[key].curve.habit = {};
  }
  for (const auto& [name, reading] : survey.scopes) {
    Bytes rest = reading.taken;
    for (const sdk::KnownPod& known : roster_->pods) {
      const Key key = KeyOf(Uid(*known.pod));
      const Sample& sample = survey.pods.at(key);
      if (!IsInScope(known, reading.cgroup, reading.numa_nodes)) continue;
      rest -= sample.measured ? sample.usage - sample.swap.used : pods[key].curve.usage;
    }
    outside[KeyOf(name)].Add(survey.time, rest);
  }
  if (!survey.services.empty()) AddServices(survey);
  since = std::min(since, survey.time);
  until = survey.time;
}

std::optional<Key> History::GrowingService(Bytes growth) const {
  for (absl::Duration age = absl::Seconds(1); age < absl::Hours(48); age *= 2) {
    std::optional<Key> largest;
    Bytes most = growth / 2;
    for (const auto& [key, curve] : services) {
      const Bytes gain = curve.GainSince(curve.seen - age);
      if (gain > most) std::tie(most, largest) = std::pair(gain, key);
    }
    if (largest) return largest;
  }
  return std::nullopt;
}

}  // namespace spillway::memory
