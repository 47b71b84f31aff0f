// One set's pods as the leader best knows them: the watch, with our own writes laid over it.
#pragma once

#include <absl/time/time.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/rollingset/planner.h"

namespace spillway::rollingset {

// Not thread-safe. An older version of a pod never replaces a newer one.
class Roster {
 public:
  // From the watch.
  void Saw(const PodPtr& pod, absl::Time now);
  void Gone(const Pod& pod, absl::Time now);
  // From a reply. The watch is expected to show it.
  void Wrote(const PodPtr& pod, absl::Time now);
  // From an uncached list that began at `began`.
  void Listed(const std::vector<PodPtr>& pods, absl::Time began, absl::Time now);

  // The action may have happened, so plan as if it had: as far as it uses a budget, not as far as
  // it frees one. A create is given the name that it was sent under.
  void Assume(const Action& action, const std::string& name, absl::Time now);
  // The create under this name was refused.
  void Refused(const std::string& name);

  // Since when the watch has owed us news. The infinite past until the first list.
  absl::Time WaitingSince() const;
  // In order of name.
  std::vector<MemberPtr> Snapshot() const;
  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    MemberPtr member;
    uint64_t version = 0;
    absl::Time touched;
    absl::Time unconfirmed_since = absl::InfiniteFuture();
    // What we take to have happened, though the pod does not show it.
    bool deleted = false;
    bool patched = false;
  };

  // Null if the pod is known to be gone.
  Entry* Store(const PodPtr& pod, absl::Time now);
  void Bury(const std::string& uid, absl::Time now);

  std::map<std::string, Entry> entries_;
  // The UIDs of pods that went lately, which a late reply or event must not bring back.
  std::map<std::string, absl::Time> graves_;
  absl::Time swept_ = absl::InfinitePast();
  // The last list had every pod up to this version.
  std::optional<uint64_t> listed_version_;
};

Members View(const std::vector<MemberPtr>& snapshot);

}  // namespace spillway::rollingset
