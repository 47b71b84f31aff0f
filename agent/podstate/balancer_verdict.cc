#include "agent/podstate/balancer_verdict.h"

#include <nlohmann/json.hpp>

#include "agent/kube/json.h"
#include "agent/podstate/keys.h"

namespace spillway::podstate {

using kube::Json;

std::optional<BalancerVerdict> ReadBalancerVerdict(const Pod& pod) {
  constexpr size_t kMaxGroups = 256;
  const std::string* text = FindAnnotation(pod, kBalancerVerdict);
  if (!text) return std::nullopt;
  const Json json = kube::ParseJson(*text);
  const Json& groups = kube::At(json, "groups");
  if (kube::Text(json, "uid") != Uid(pod) || !groups.is_array() || groups.size() > kMaxGroups)
    return std::nullopt;
  BalancerVerdict verdict;
  for (const Json& group : groups) {
    const auto state = balancer::ParseState(kube::Text(group, "state"));
    const auto since = kube::ParseTimestamp(kube::Text(group, "since"));
    const int64_t port = kube::Integer(group, "port");
    if (!state || !since || port < 0 || port > 65535) return std::nullopt;
    verdict.push_back({kube::Text(group, "name"), static_cast<int>(port), *state, *since,
                       kube::Text(group, "detail")});
  }
  return verdict;
}

std::string Encode(const BalancerVerdict& verdict, const Pod& pod) {
  Json groups = Json::array();
  for (const GroupVerdict& group : verdict) {
    groups.push_back({{"name", group.name},
                      {"port", group.port},
                      {"state", balancer::NameOf(group.state)},
                      {"since", kube::FormatTimestamp(group.since)},
                      {"detail", group.detail}});
  }
  return kube::Dump({{"uid", Uid(pod)}, {"groups", groups}});
}

}  // namespace spillway::podstate
