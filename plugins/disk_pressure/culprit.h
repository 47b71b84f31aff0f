// Who is filling one filesystem's space, or its inodes. Pure.
#pragma once

#include <absl/time/time.h>

#include <deque>
#include <map>
#include <string>

namespace spillway::disk {

struct Measurement {
  absl::Time time;
  int64_t free = 0;
  // By UID.
  std::map<std::string, int64_t> usage;
};

class History {
 public:
  // It keeps the last hour, more thinly with age.
  void Add(Measurement measurement);
  const Measurement& latest() const { return measurements_.back(); }
  bool empty() const { return measurements_.empty(); }

  struct Growth {
    int64_t amount = 0;
    int64_t per_second = 0;
    // It took at least a quarter of what went.
    bool blamed = false;
  };
  // The pod's part in the last fall of a quarter of `mark` or more.
  Growth GrowthOf(const std::string& uid, int64_t mark) const;

 private:
  std::deque<Measurement> measurements_;
};

struct Shortage {
  int64_t free = 0;
  int64_t mark = 0;
};

// Of a pod that is blamed. One that writes slowly beside what others have taken is not.
bool WorthEvicting(int64_t usage, int64_t per_second, Shortage shortage);

}  // namespace spillway::disk
