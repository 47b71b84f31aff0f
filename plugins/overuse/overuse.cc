// Evicts a pod that has used far more memory than it requests for a while, on any node.
#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include "sdk/builtin.h"
#include "sdk/kernel/reader.h"

namespace spillway::overuse {
namespace {

struct OveruseConfig {
  int percent = 200;
  absl::Duration tolerated_for = absl::Minutes(5);

  void Describe(Fields& fields) {
    fields.Int("percent", &percent, "How much of its memory request a pod may use.", 100, 100'000);
    fields.Duration("toleratedFor", &tolerated_for, "How long it may use more.");
  }
};

// Otherwise a small injected sidecar would set the allowance of the whole pod.
bool RequestCoversEveryContainer(const Pod& pod) {
  const auto requests = [](const auto& it) { return it.resources().requests().contains("memory"); };
  const auto requests_or_ends = [&](const corev1::Container& init) {
    return requests(init) || init.restartpolicy() != "Always";
  };
  return requests(pod.spec()) || (absl::c_all_of(pod.spec().containers(), requests) &&
                                  absl::c_all_of(pod.spec().initcontainers(), requests_or_ends));
}

class OverusePlugin final : public sdk::Builtin {
 public:
  explicit OverusePlugin(sdk::Host& host) : host_(host) {}

  absl::StatusOr<sdk::Evictions> GetEvictPods(const sdk::Pods& pods) override {
    Measure();
    const auto& config = host_.Config<OveruseConfig>();
    sdk::Evictions evictions;
    for (const sdk::RankedPod& ranked : ranking_) {
      const std::string& uid = Uid(*ranked.pod);
      if (ranked.rank == 0 || host_.Now() - over_since_.at(uid) < config.tolerated_for ||
          !absl::c_linear_search(pods, ranked.pod) || host_.View().flights.contains(uid)) {
        continue;
      }
      evictions.pods.push_back(
          {uid,
           absl::StrCat("The pod uses ", FormatBytes(ranked.usage), " and requests ",
                        FormatBytes(ranked.request), ". It has been over ", config.percent,
                        "% of that for ", FormatRoughly(host_.Now() - over_since_.at(uid)), ".")});
    }
    return evictions;
  }

  // The scope is the allowance of the pod that has least of it left.
  std::optional<sdk::Report> MakeReport(bool) override {
    sdk::Report report = {.problems = problems_, .resource = "requested memory"};
    if (ranking_.empty()) return report;
    const sdk::RankedPod& first = ranking_.front();
    report.level = first.rank > 0 ? sdk::Level::kSoft : sdk::Level::kNone;
    report.scopes.push_back({.name = "overuse",
                             .level = report.level,
                             .capacity = Allowed(first),
                             .headroom = std::max(Bytes(), Allowed(first) - first.usage),
                             .ranking = ranking_});
    return report;
  }

 private:
  Bytes Allowed(const sdk::RankedPod& pod) {
    return pod.request / 100 * host_.Config<OveruseConfig>().percent;
  }

  // A pod that cannot be read starts its time afresh.
  void Measure() {
    ranking_.clear();
    problems_.clear();
    for (const sdk::KnownPod& known : host_.View().roster->pods) {
      // Only a pod whose successor could run elsewhere.
      if (!known.active || known.cgroup.empty() || known.memory_request == Bytes() ||
          known.shield != sdk::Shield::kNone || !FindController(*known.pod) ||
          IsDaemonSetPod(*known.pod) || !RequestCoversEveryContainer(*known.pod)) {
        continue;
      }
      const auto memory = reader_.Memory(known.cgroup, kernel::Reader::Care::kThorough);
      if (absl::IsDataLoss(memory.status())) problems_.emplace_back(memory.status().message());
      if (!memory.ok()) continue;
      ranking_.push_back({.pod = known.pod,
                          .standing = "within its allowance",
                          .usage = memory->usage - memory->huge,
                          .request = known.memory_request});
    }
    absl::c_stable_sort(ranking_, [](const sdk::RankedPod& a, const sdk::RankedPod& b) {
      return a.usage.real() / a.request.real() > b.usage.real() / b.request.real();
    });
    std::map<std::string, absl::Time> earlier = std::exchange(over_since_, {});
    for (sdk::RankedPod& ranked : ranking_) {
      if (ranked.usage <= Allowed(ranked)) continue;
      const std::string& uid = Uid(*ranked.pod);
      over_since_[uid] = earlier.try_emplace(uid, host_.Now()).first->second;
      ranked.rank = static_cast<int>(over_since_.size());
      ranked.standing = "far over its request";
    }
  }

  sdk::Host& host_;
  kernel::Reader reader_{host_.Kernel()};
  std::vector<sdk::RankedPod> ranking_;
  std::vector<std::string> problems_;
  std::map<std::string, absl::Time> over_since_;
};

const sdk::BuiltinRegistration kRegistration(
    "memory-overuse-eviction-plugin",
    {.on_by_default = false,
     .create = [](sdk::Host& host) { return std::make_unique<OverusePlugin>(host); },
     .describe = sdk::ConfigUnder<OveruseConfig>(
         "overuse",
         "For memory-overuse-eviction-plugin, which is off unless `plugins` names it.")});

}  // namespace
}  // namespace spillway::overuse
