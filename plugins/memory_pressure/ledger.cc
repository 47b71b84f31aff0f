#include "plugins/memory_pressure/ledger.h"

#include <absl/algorithm/container.h>

namespace spillway::memory {

using Stage = sdk::Flight::Stage;

void Ledger::Asked(const std::string& uid, std::optional<Key> grower, bool soft, absl::Time now) {
  Entry& entry = entries_[uid];
  if (!entry.went) entry = {now, grower, soft};
}

void Ledger::Update(const sdk::NodeView& view, absl::Time now) {
  std::erase_if(entries_, [&](const auto& entry) {
    return now - entry.second.time > (entry.second.went ? absl::Minutes(10) : absl::Minutes(1));
  });
  for (auto& item : entries_) {
    const std::string& uid = item.first;
    Entry& entry = item.second;
    if (entry.went) continue;
    const auto flight = view.flights.find(uid);
    entry.went = flight != view.flights.end()
                     ? flight->second.stage != Stage::kWaiting
                     : absl::c_none_of(view.roster->pods, [&](const sdk::KnownPod& known) {
                         return Uid(*known.pod) == uid;
                       });
    if (entry.soft && (entry.went || flight != view.flights.end())) entry.time = now;
    if (entry.soft && entry.went) last_soft_victim_ = now;
  }
}

void Ledger::Watch(const sdk::NodeView& view, const Survey& survey) {
  std::erase_if(least_since_kill_,
                [&](const auto& entry) { return !view.flights.contains(entry.first); });
  for (const auto& [uid, flight] : view.flights) {
    const auto sample = survey.pods.find(KeyOf(uid));
    if (flight.stage != Stage::kKilled || sample == survey.pods.end()) continue;
    Bytes& least = least_since_kill_.try_emplace(uid, sample->second.usage).first->second;
    least = std::min(least, sample->second.usage);
  }
}

int Ledger::Victims(std::optional<Key> grower) const {
  return static_cast<int>(absl::c_count_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    return entry.went && entry.grower != KeyOf(item.first) && (!grower || entry.grower == grower);
  }));
}

Departure Ledger::DepartureOf(const sdk::NodeView& view, const std::string& uid, Bytes usage,
                              bool growing, std::optional<absl::Duration> longest_grace,
                              absl::Time now) const {
  const auto found = view.flights.find(uid);
  if (found == view.flights.end()) return Departure::kStaying;
  const sdk::Flight& flight = found->second;
  if (flight.stage == Stage::kKilled) {
    // kubelet restarts the container for as long as the API server cannot be told.
    const auto least = least_since_kill_.find(uid);
    if (least != least_since_kill_.end() && usage > least->second + MiB(8)) {
      return Departure::kLeaving;
    }
    return now < flight.due ? Departure::kCredited : Departure::kOverdue;
  }
  if (!longest_grace) return Departure::kLeaving;
  if (now >= flight.due) return Departure::kOverdue;
  const bool soon = *longest_grace == absl::InfiniteDuration() ||
                    (flight.stage == Stage::kTerminating && flight.grace <= *longest_grace);
  return soon && !growing ? Departure::kCredited : Departure::kLeaving;
}

}  // namespace spillway::memory
