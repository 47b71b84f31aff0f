#include "plugins/disk_pressure/culprit.h"

#include <algorithm>

namespace spillway::disk {

void History::Add(Measurement measurement) {
  const absl::Time now = measurement.time;
  measurements_.push_back(std::move(measurement));
  while (now - measurements_.front().time > absl::Hours(1)) measurements_.pop_front();
  for (size_t i = 1; i + 1 < measurements_.size(); ++i) {
    const absl::Time next = measurements_[i + 1].time;
    if (next - measurements_[i - 1].time < (now - next) / 2)
      measurements_.erase(measurements_.begin() + static_cast<ptrdiff_t>(i));
  }
}

History::Growth History::GrowthOf(const std::string& uid, int64_t mark) const {
  const Measurement& now = latest();
  auto then =
      std::find_if(measurements_.rbegin(), measurements_.rend(),
                   [&](const Measurement& past) { return past.free - now.free >= mark / 4; });
  if (then == measurements_.rend()) --then;
  const auto usage = [&](const Measurement& at) {
    const auto found = at.usage.find(uid);
    return found == at.usage.end() ? 0 : found->second;
  };
  const int64_t amount = std::max<int64_t>(usage(now) - usage(*then), 0);
  const int64_t fall = std::max({then->free - now.free, mark / 4, int64_t{4}});
  return {amount,
          amount * 1000 / std::max<int64_t>(absl::ToInt64Milliseconds(now.time - then->time), 1000),
          amount >= fall / 4};
}

bool WorthEvicting(int64_t usage, int64_t per_second, Shortage shortage) {
  constexpr int64_t kSoonSeconds = 600;
  return shortage.free + usage >= shortage.mark || per_second * kSoonSeconds >= shortage.free;
}

}  // namespace spillway::disk
