#include "agent/module/notes.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace spillway::module {

std::vector<Note> WatchProblems(const std::map<std::string, const kube::Store*>& caches) {
  std::vector<Note> notes;
  for (const auto& [name, cache] : caches) {
    if (const absl::Status health = cache->health(); !health.ok()) {
      notes.push_back({absl::StrCat("cannot watch ", name, ": ", health.message()), true});
    }
  }
  return notes;
}

std::vector<Note> SummarizePods(bool enabled, const std::string& what,
                                const std::vector<PodPtr>& pods,
                                const std::function<std::string(const Pod&)>& describe) {
  constexpr size_t kMaxListed = 20;
  std::vector<Note> notes = {{absl::StrCat(enabled ? "" : "disabled; ", what, ": ", pods.size())}};
  for (size_t i = 0; i < std::min(pods.size(), kMaxListed); ++i) {
    notes.push_back({FullName(*pods[i]) + ": " + describe(*pods[i])});
  }
  return notes;
}

}  // namespace spillway::module
