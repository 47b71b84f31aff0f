#include "agent/drain/notes.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>

#include "agent/kube/json.h"
#include "agent/module/notes.h"
#include "agent/traffic/idle.h"

namespace spillway::drain {
namespace {

constexpr size_t kMaxPeersListed = 20;

std::string DescribeConnections(const Pod& pod, const std::vector<int>& ports,
                                const traffic::ConnectionCounter* connections) {
  if (!connections)
    return "waiting for its connections to close; `spillway explain` on " + pod.spec().nodename() +
           " lists them";
  auto peers = connections->Peers(Uid(pod), ports);
  if (!peers.ok())
    return absl::StrCat("waiting, as its connections cannot be counted: ",
                        peers.status().message());
  const size_t count = peers->size();
  peers->resize(std::min(count, kMaxPeersListed));
  return absl::StrCat("waiting for its connections to close: ", count, " open",
                      count == 0 ? "" : ", from ", absl::StrJoin(*peers, ", "));
}

}  // namespace

std::string DescribeWait(const Pod& pod, podstate::Drain drain, const traffic::DrainConfig& config,
                         const traffic::ConnectionCounter* connections) {
  if (drain.released) return "released, and about to be deleted";
  if (!drain.verdict) return "waiting for the leader's verdict";
  drain.delete_at = absl::InfiniteFuture();
  const absl::Time now = absl::Now();
  const traffic::DrainProgress progress =
      traffic::NextDrainStep(drain, false, std::nullopt, config.settle, now);
  switch (progress.step) {
    case traffic::DrainStep::kAwaitClear:
      return "waiting to leave " + absl::StrJoin(drain.verdict->waiting_for, ", ");
    case traffic::DrainStep::kSettle:
      return "waiting " + FormatRoughly(progress.recheck_at - now) +
             " more for its balancers to settle";
    case traffic::DrainStep::kAwaitIdle:
      return DescribeConnections(pod, drain.verdict->ports, connections);
    default:
      return "waiting for nothing";
  }
}

std::vector<module::Note> ExplainDrain(const Pod& pod, const traffic::DrainConfig& config,
                                       const traffic::ConnectionCounter* connections) {
  const std::optional<podstate::Drain> drain = podstate::ReadDrain(pod);
  if (!drain || IsTerminating(pod)) return {};
  const podstate::DrainRecord& record = drain->record;
  return {{absl::StrCat("draining since ", kube::FormatTimestamp(record.started_at), " for the ",
                        podstate::NameOf(record.cause), " that ",
                        record.user.empty() ? "Spillway" : record.user, " asked for, until ",
                        kube::FormatTimestamp(drain->delete_at), " at the latest")},
          {DescribeWait(pod, *drain, config, connections)}};
}

std::vector<module::Note> SummarizeDrains(const std::vector<PodPtr>& pods,
                                          const traffic::DrainConfig& config) {
  std::vector<PodPtr> draining;
  for (const PodPtr& pod : pods) {
    if (!IsTerminating(*pod) && podstate::ReadDrain(*pod)) draining.push_back(pod);
  }
  return module::SummarizePods(config.enabled, "pods draining", draining, [&](const Pod& pod) {
    return DescribeWait(pod, *podstate::ReadDrain(pod), config, nullptr);
  });
}

}  // namespace spillway::drain
