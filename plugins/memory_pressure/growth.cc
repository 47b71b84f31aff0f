#include "plugins/memory_pressure/growth.h"

#include <absl/algorithm/container.h>

#include <algorithm>

namespace spillway::memory {
namespace {

constexpr absl::Duration kRemembered = absl::Minutes(10);

}  // namespace

void History::Add(Survey survey) {
  const absl::Time now = survey.time;
  surveys_.push_back(std::move(survey));
  while (now - surveys_.front().time > kRemembered) surveys_.pop_front();
  // A survey may go if its neighbours are close together for their age. About fifty remain.
  for (size_t i = 1; i + 2 < surveys_.size();) {
    const absl::Duration gap = surveys_[i + 1].time - surveys_[i - 1].time;
    if (gap <= std::max((now - surveys_[i + 1].time) / 4, absl::Milliseconds(100)) &&
        surveys_[i].services.size() <= surveys_[i - 1].services.size()) {
      surveys_.erase(surveys_.begin() + static_cast<ptrdiff_t>(i));
    } else {
      ++i;
    }
  }
}

size_t History::LastBefore(absl::Duration age) const {
  size_t i = surveys_.size() - 1;
  while (i > 0 && latest().time - surveys_[i].time < age) --i;
  return i;
}

Bytes History::GrownSince(size_t baseline, const Member& member) const {
  const auto now = latest().pods.find(member.key);
  if (now == latest().pods.end()) return {};
  // A pod that we learned of late may have held its memory all along. Start times are whole
  // seconds.
  if (!surveys_[baseline].pods.contains(member.key) &&
      member.started + absl::Seconds(1) >= surveys_[baseline].time) {
    return now->second.usage;
  }
  for (size_t i = baseline;; ++i) {
    const auto then = surveys_[i].pods.find(member.key);
    if (then == surveys_[i].pods.end()) continue;
    // A guess is no baseline for a measurement.
    if (then->second.measured || !now->second.measured) {
      return now->second.usage - then->second.usage;
    }
  }
}

Bytes History::GrowthPerSecond(const Member& member, absl::Duration window) const {
  const size_t baseline = LastBefore(window);
  const double seconds = absl::ToDoubleSeconds(latest().time - surveys_[baseline].time);
  return Bytes(static_cast<int64_t>(
      GrownSince(baseline, member).real() /
      std::max(seconds, absl::ToDoubleSeconds(std::min(window, absl::Milliseconds(100))))));
}

bool History::IsGrowing(const Member& member) const {
  return GrownSince(LastBefore(kLately), member) >= MiB(1);
}

Growth History::ExplainSince(size_t baseline, const std::string& scope,
                             const std::vector<Member>& members) const {
  const Survey& then = surveys_[baseline];
  Growth growth = {.fall = then.headroom.at(scope) - latest().headroom.at(scope)};
  // What others gave back meanwhile was used up too.
  Bytes taken = growth.fall;
  for (const auto& [key, sample] : then.pods) {
    if (!latest().pods.contains(key)) taken += sample.usage;
  }
  Bytes by_pods;
  Bytes most;
  Key largest = 0;
  for (const Member& member : members) {
    const Bytes grown = GrownSince(baseline, member);
    if (grown < Bytes()) taken -= grown;
    if (grown > Bytes()) by_pods += grown;
    if (grown >= std::max(kNoise, growth.fall / 10)) growth.grown[member.key] = grown;
    if (grown > most) std::tie(most, largest) = std::pair(grown, member.key);
  }
  if (most > std::max(taken, by_pods) / 2) {
    growth.grower = largest;
  } else {
    growth.outside = taken - by_pods > taken / 2;
  }
  return growth;
}

Growth History::Explain(const std::string& scope, Bytes hard,
                        const std::vector<Member>& members) const {
  if (!latest().headroom.contains(scope)) return {};
  const Bytes headroom = latest().headroom.at(scope);
  // `near` is where the fall first counts. `far` is a whole `hard` higher, or else the peak.
  std::optional<size_t> near, far;
  Bytes peak = std::max(kNoise, std::min(hard / 8, headroom / 4)) - Bytes(1);
  for (size_t i = surveys_.size(); i-- > 0 && (!far || peak < hard);) {
    const auto then = surveys_[i].headroom.find(scope);
    if (then == surveys_[i].headroom.end() || then->second - headroom <= peak) continue;
    peak = then->second - headroom;
    far = i;
    if (!near) near = i;
  }
  if (!near) {
    // Too slight a fall to blame on anyone, but a slow leak still goes before a steady pod.
    Growth slight;
    for (const Member& member : members) {
      if (const Bytes grown = GrownSince(0, member); grown >= kNoise)
        slight.grown[member.key] = grown;
    }
    return slight;
  }

  // A steady leak is not excused by a neighbour's last small burst, and a pod that has finished
  // growing is not blamed for a new leak.
  Growth longer = ExplainSince(*far, scope, members);
  const auto grower =
      absl::c_find_if(members, [&](const Member& member) { return longer.grower == member.key; });
  if (near == far || (grower != members.end() && IsGrowing(*grower))) return longer;
  Growth shorter = ExplainSince(*near, scope, members);
  return shorter.grown.empty() && !shorter.outside ? longer : shorter;
}

std::optional<Key> History::GrowingService(Bytes fall) const {
  const auto has_services = [](const Survey& survey) { return !survey.services.empty(); };
  const auto now = std::find_if(surveys_.rbegin(), surveys_.rend(), has_services);
  for (auto then = now; then != surveys_.rend(); ++then) {
    std::optional<Key> largest;
    Bytes most = fall / 2;
    for (const auto& [key, before] : then->services) {
      const auto after = now->services.find(key);
      if (after == now->services.end() || after->second - before <= most) continue;
      most = after->second - before;
      largest = key;
    }
    if (largest) return largest;
  }
  return std::nullopt;
}

}  // namespace spillway::memory
