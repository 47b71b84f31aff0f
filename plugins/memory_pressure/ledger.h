// What has become of the policy's victims. Pure.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "plugins/memory_pressure/survey.h"
#include "plugins/memory_pressure/victims.h"

namespace spillway::memory {

class Ledger {
 public:
  // The policy has asked for this pod. It counts as a victim only once it is seen to be going,
  // so neither a refusal nor a dry run uses up the limits.
  void Asked(const std::string& uid, std::optional<Key> grower, bool soft, absl::Time now);
  void Update(const sdk::NodeView& view, absl::Time now);
  // Notes how low the usage of each killed pod has been.
  void Watch(const sdk::NodeView& view, const Survey& survey);

  // Victims of the last ten minutes, growers apart: all of them, or those that went for `grower`.
  int Victims(std::optional<Key> grower = std::nullopt) const;
  absl::Time last_soft_victim() const { return last_soft_victim_; }

  // `longest_grace` is the longest wait that the level can afford; nothing, if only a kill will do.
  Departure DepartureOf(const sdk::NodeView& view, const std::string& uid, Bytes usage,
                        bool growing, std::optional<absl::Duration> longest_grace,
                        absl::Time now) const;

 private:
  struct Entry {
    absl::Time time;
    std::optional<Key> grower;
    bool soft = false;
    bool went = false;
  };

  std::map<std::string, Entry> entries_;
  std::map<std::string, Bytes> least_since_kill_;
  absl::Time last_soft_victim_ = absl::InfinitePast();
};

}  // namespace spillway::memory
