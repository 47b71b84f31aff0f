// Who caused the recent fall in headroom. Pure.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "plugins/memory_pressure/survey.h"

namespace spillway::memory {

// A pod whose memory counts against the scope in question.
struct Member {
  Key key;
  absl::Time started;
};

struct Growth {
  // Zero if headroom has not fallen by enough to explain.
  Bytes fall;
  // Each member's part in it, leaving out noise.
  absl::flat_hash_map<Key, Bytes> grown;
  // At most one of these: the pod that explains over half of the fall; or that no pod does.
  std::optional<Key> grower;
  bool outside = false;
};

// Ten minutes of surveys, thinning with age.
class History {
 public:
  void Add(Survey survey);
  bool empty() const { return surveys_.empty(); }
  const Survey& latest() const { return surveys_.back(); }

  // A fall counts from an eighth of `hard`, or a quarter of what is left if that is less. It is
  // followed back for a whole `hard`.
  Growth Explain(const std::string& scope, Bytes hard, const std::vector<Member>& members) const;

  static constexpr absl::Duration kLately = absl::Seconds(2);
  // Since the last survey that is at least `window` old.
  Bytes GrowthPerSecond(const Member& member, absl::Duration window = kLately) const;
  bool IsGrowing(const Member& member) const;

  // The service that has grown most, if it explains over half of `fall`.
  std::optional<Key> GrowingService(Bytes fall) const;

 private:
  size_t LastBefore(absl::Duration age) const;
  Bytes GrownSince(size_t baseline, const Member& member) const;
  Growth ExplainSince(size_t baseline, const std::string& scope,
                      const std::vector<Member>& members) const;

  std::deque<Survey> surveys_;
};

}  // namespace spillway::memory
