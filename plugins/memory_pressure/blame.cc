#include "plugins/memory_pressure/blame.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace spillway::memory {
namespace {

// A pod that has given nothing back yet is expected to do as the others of its workload have.
std::vector<Habit> HabitsOf(const std::vector<Suspect>& suspects) {
  absl::flat_hash_map<Key, Habit> of_workload;
  for (const Suspect& suspect : suspects) {
    const Habit& own = suspect.curve->habit;
    if (own.peak == Bytes()) continue;
    Habit& shared = of_workload[suspect.workload];
    if (own.peak > shared.peak) shared = own;
  }
  std::vector<Habit> habits;
  habits.reserve(suspects.size());
  for (const Suspect& suspect : suspects) {
    const auto shared = of_workload.find(suspect.workload);
    const Habit& own = suspect.curve->habit;
    habits.push_back(own.peak > Bytes() || shared == of_workload.end() ? own : shared->second);
  }
  return habits;
}

// Shares `unexplained` among those who gained memory in the shortest time that covers it.
void AddLatestGains(const std::vector<Suspect>& suspects, const Inquiry& inquiry, Bytes unexplained,
                    std::vector<Share>& shares) {
  std::vector<Bytes> gains(suspects.size());
  Bytes sum;
  for (absl::Duration age = absl::Milliseconds(50); sum < unexplained; age *= 2) {
    sum = {};
    for (size_t i = 0; i < suspects.size(); ++i) {
      const Curve& curve = *suspects[i].curve;
      const Bytes gain = curve.GainSince(curve.seen - std::min(age, inquiry.look_back));
      const Bytes excused = inquiry.unbearable ? Bytes() : shares[i].passing;
      sum += gains[i] = std::max(Bytes(), gain - excused - shares[i].growth);
    }
    if (age >= inquiry.look_back) break;
  }
  const double part = sum > unexplained ? unexplained.real() / sum.real() : 1;
  for (size_t i = 0; i < suspects.size(); ++i) {
    shares[i].growth += Bytes(static_cast<int64_t>(gains[i].real() * part));
  }
}

}  // namespace

std::vector<Share> Blame(const std::vector<Suspect>& suspects, const Inquiry& inquiry) {
  const std::vector<Habit> habits = HabitsOf(suspects);
  std::vector<Share> shares(suspects.size());
  std::vector<Bytes> lasting(suspects.size());
  Bytes unexplained = inquiry.shortage;
  for (size_t i = 0; i < suspects.size(); ++i) {
    const Curve& curve = *suspects[i].curve;
    const Growth growth = curve.Lasting(habits[i]);
    Share& share = shares[i];
    unexplained -= share.growth = lasting[i] = growth.amount;
    share.age = growth.age;
    share.passing = curve.Passing(habits[i]);
    if (curve.usage < suspects[i].request) share.room = suspects[i].request - curve.usage;
    // One that has climbed for longer than is its habit may not stop where it used to.
    if (curve.usage < habits[i].ceiling() && (share.young() || growth.amount < share.passing)) {
      share.room = std::clamp(habits[i].peak - curve.usage, Bytes(), share.room);
    }
  }
  if (unexplained > Bytes()) AddLatestGains(suspects, inquiry, unexplained, shares);

  const auto weight = [&](size_t i) {
    return suspects[i].curve->usage > suspects[i].request ? shares[i].growth : shares[i].growth / 4;
  };
  // A pod that hardly grows is not blamed along with its workload.
  absl::flat_hash_map<Key, Bytes> most_in, sum_of;
  for (size_t i = 0; i < suspects.size(); ++i) {
    if (shares[i].growth < kNoise) continue;
    Bytes& most = most_in[suspects[i].workload];
    most = std::max(most, weight(i));
  }
  const auto takes_part = [&](size_t i) {
    return shares[i].growth >= kNoise && weight(i) >= most_in[suspects[i].workload] / 4;
  };
  Bytes largest;
  for (size_t i = 0; i < suspects.size(); ++i) {
    if (takes_part(i)) largest = std::max(largest, sum_of[suspects[i].workload] += weight(i));
  }
  for (size_t i = 0; i < suspects.size(); ++i) {
    if (!takes_part(i)) continue;
    Share& share = shares[i];
    share.workload_growth = sum_of[suspects[i].workload];
    if (share.workload_growth < std::max(largest / 4, inquiry.least)) continue;
    share.fault = lasting[i] >= std::max(kNoise, share.growth / 2) ? Fault::kLeaks : Fault::kGrew;
  }
  return shares;
}

}  // namespace spillway::memory
