#include "agent/eviction/fleet.h"

#include <nlohmann/json.hpp>

#include "agent/base/text.h"

namespace spillway::eviction {

using kube::Json;

bool Expiry::Holds(const Json& word, absl::Time now, absl::Time wall) {
  if (std::string text = kube::Dump(word); text != seen_) {
    seen_ = std::move(text);
    const absl::Time until =
        kube::ParseTimestamp(kube::Text(word, "until")).value_or(absl::InfiniteFuture());
    deadline_ = now + std::min(until - wall, kLongestWord);
  }
  return now < deadline_;
}

LeakCounts ReadLeaks(const Json& node, absl::string_view path) {
  constexpr int64_t kMostStops = 1'000'000;
  LeakCounts counts;
  for (const Json& item : kube::Items(node, path)) {
    const std::string revision = Printable(kube::Text(item, "revision"), 512);
    const int64_t stops = std::min(kube::Integer(item, "stops"), kMostStops);
    if (!revision.empty() && stops > 0 && counts.size() < kMostLeaks) {
      counts[revision] = static_cast<int>(stops);
    }
  }
  return counts;
}

std::map<std::string, LeakCounts> LeaksElsewhere(const std::map<std::string, LeakCounts>& by_node,
                                                 const std::vector<PodPtr>& pods, int most) {
  LeakCounts totals;
  for (const auto& [node, counts] : by_node) {
    for (const auto& [revision, stops] : counts) totals[revision] += std::min(stops, most);
  }
  std::map<std::string, LeakCounts> told;
  for (const PodPtr& pod : pods) {
    const std::string& node = pod->spec().nodename();
    const auto total = totals.find(RevisionOf(*pod));
    if (node.empty() || total == totals.end() || IsFinished(*pod)) continue;
    int others = total->second;
    if (const auto own = by_node.find(node);
        own != by_node.end() && own->second.contains(total->first)) {
      others -= std::min(own->second.at(total->first), most);
    }
    if (others > 0 && told[node].size() < kMostLeaks) {
      told[node][total->first] = std::min(others, most);
    }
  }
  return told;
}

Json LeaksPatch(const Json& node, const LeakCounts& wanted, absl::Time wall) {
  const bool same = ReadLeaks(node, "spec.leaks.workloads") == wanted;
  if (wanted.empty()) return same ? Json() : Json{{"spec", {{"leaks", nullptr}}}};
  const auto until = kube::ParseTimestamp(kube::Text(node, "spec.leaks.until"));
  if (same && until && *until - wall > kLongestWord / 2) return {};
  Json workloads = Json::array();
  for (const auto& [revision, stops] : wanted) {
    workloads.push_back({{"revision", revision}, {"stops", stops}});
  }
  const Json leaks = {{"workloads", workloads},
                      {"until", kube::FormatTimestamp(wall + kLongestWord)}};
  return {{"spec", {{"leaks", leaks}}}};
}

}  // namespace spillway::eviction
