// Evicts the pod that is filling a filesystem of the node, or that holds too much of one.
#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include "plugins/disk_pressure/config.h"
#include "plugins/disk_pressure/culprit.h"
#include "plugins/disk_pressure/files.h"

namespace spillway::disk {
namespace {

using sdk::Level;

constexpr absl::Duration kPoll = absl::Milliseconds(500);
constexpr absl::Duration kWhenCalm = absl::Minutes(1);
constexpr absl::Duration kWithNewPods = absl::Seconds(10);
// The successor of a pod that needs more than podMost from its start will need it too.
constexpr absl::Duration kPodMostMinAge = absl::Minutes(10);
constexpr char kStorage[] = "ephemeral-storage";

// One filesystem's space, or its inodes.
struct Scope {
  dev_t device = 0;
  bool inodes = false;
  int64_t size = 0;
  int64_t free = 0;
  int64_t mark = 0;
  History history;

  bool is_short() const { return free < mark; }
  std::string Format(int64_t amount) const {
    return inodes ? absl::StrCat(amount, " inodes") : FormatBytes(Bytes(amount));
  }
};

class DiskPlugin final : public sdk::Builtin {
 public:
  explicit DiskPlugin(sdk::Host& host) : host_(host) {}

  bool NeedsPriority() override { return false; }

  absl::Duration Poll() override {
    ReadScopes();
    const bool moved = absl::c_any_of(scopes_, [](const auto& entry) {
      const Scope& scope = entry.second;
      return scope.history.empty() ||
             (scope.free < scope.mark * 2 &&
              std::abs(scope.history.latest().free - scope.free) > scope.mark / 16);
    });
    const absl::Time now = host_.Now();
    const bool pods_changed = measured_ != host_.View().roster;
    // Walking the pods' files takes at most a fifth of the time.
    if (host_.View().roster->synced && now - measured_at_ >= took_ * 4 &&
        (moved || now - measured_at_ >= (pods_changed ? kWithNewPods : kWhenCalm))) {
      measured_ = host_.View().roster;
      Measure();
      took_ = (measured_at_ = host_.Now()) - now;
      host_.Wake();
    }
    return kPoll;
  }

  absl::StatusOr<sdk::Evictions> GetEvictPods(const sdk::Pods& pods) override {
    sdk::Evictions evictions;
    warning_.clear();
    for (const auto& [name, scope] : scopes_) {
      const std::vector<sdk::RankedPod> ranking = Rank(scope);
      if (scope.is_short()) Relieve(name, scope, ranking, pods, evictions);
      const Bytes most = host_.Config<DiskConfig>().pod_most;
      for (const sdk::RankedPod& pod : ranking) {
        if (!OverPodMost(scope, pod) || !absl::c_linear_search(pods, pod.pod) ||
            host_.Now() - ToTime(pod.pod->metadata().creationtimestamp()) < kPodMostMinAge) {
          continue;
        }
        evictions.pods.push_back(
            {Uid(*pod.pod),
             absl::StrCat("The pod holds ", FormatBytes(pod.usage), " of the disk (", name,
                          "), over eviction.disk.podMost of ", FormatBytes(most),
                          ". If it needs that much, request it as ephemeral-storage.")});
      }
    }
    return evictions;
  }

  std::optional<sdk::Report> MakeReport(bool) override {
    sdk::Report report = {.warning = warning_, .problems = problems_, .resource = "disk"};
    for (const auto& [name, scope] : scopes_) {
      const Level level = scope.is_short() ? Level::kHard : Level::kNone;
      report.level = std::max(report.level, level);
      report.scopes.push_back({.name = name,
                               .level = level,
                               .capacity = Bytes(scope.size),
                               .headroom = Bytes(scope.free),
                               .marks = {.soft = Bytes(scope.mark), .hard = Bytes(scope.mark)},
                               .ranking = Rank(scope),
                               .counts = scope.inodes});
    }
    absl::c_stable_sort(report.scopes, [](const sdk::ScopeReport& a, const sdk::ScopeReport& b) {
      return std::pair(a.level, !a.counts) > std::pair(b.level, !b.counts);
    });
    return report;
  }

 private:
  // A filesystem is named for the first of the folders that is on it.
  void ReadScopes() {
    const auto& config = host_.Config<DiskConfig>();
    std::map<std::string, Scope> earlier = std::exchange(scopes_, {});
    problems_.clear();
    for (const std::string& folder :
         {config.kubelet_dir + "/pods", config.runtime_dir, config.log_dir}) {
      const absl::StatusOr<Filesystem> read = ReadFilesystem(host_.Kernel().Locate(folder));
      if (!read.ok()) {
        problems_.push_back(absl::StrCat("cannot watch the disk: ", read.status().message(),
                                         "; mount it in the agent, as the disk component does"));
        continue;
      }
      if (absl::c_any_of(scopes_,
                         [&](const auto& entry) { return entry.second.device == read->device; }))
        continue;
      for (const bool inodes : {false, true}) {
        const std::string name = inodes ? folder + " inodes" : folder;
        const int percent = inodes ? config.min_free_inodes_percent : config.min_free_percent;
        const int64_t size = read->size.at(inodes);
        if (size <= 0) continue;
        scopes_[name] = {read->device,
                         inodes,
                         size,
                         read->free.at(inodes),
                         size / 100 * percent,
                         std::move(earlier[name].history)};
      }
    }
  }

  void Measure() {
    const auto& config = host_.Config<DiskConfig>();
    std::map<std::string, std::map<dev_t, Amounts>> usage;
    for (const sdk::KnownPod& known : host_.View().roster->pods) {
      for (const std::string& folder :
           FoldersOf(host_.Kernel(), known, config.kubelet_dir, config.log_dir))
        AddUsage(folder, usage[Uid(*known.pod)]);
    }
    for (auto& [name, scope] : scopes_) {
      Measurement measurement = {host_.Now(), scope.free};
      for (auto& [uid, own] : usage) measurement.usage[uid] = own[scope.device].at(scope.inodes);
      scope.history.Add(std::move(measurement));
    }
  }

  bool OverPodMost(const Scope& scope, const sdk::RankedPod& pod) {
    const Bytes most = host_.Config<DiskConfig>().pod_most;
    return !scope.inodes && most > Bytes() && pod.usage > std::max(most, pod.request) &&
           FindController(*pod.pod);
  }

  // Those to blame by their growth, and then the rest by their usage.
  std::vector<sdk::RankedPod> Rank(const Scope& scope) {
    std::vector<sdk::RankedPod> ranking;
    if (scope.history.empty()) return ranking;
    for (const sdk::KnownPod& known : host_.View().roster->pods) {
      const auto usage = scope.history.latest().usage.find(Uid(*known.pod));
      if (usage == scope.history.latest().usage.end()) continue;
      const History::Growth growth = scope.history.GrowthOf(usage->first, scope.mark);
      const double request =
          std::clamp(RequestOf(*known.pod, kStorage), 0.0, kMaxPlausibleBytes.real());
      sdk::RankedPod& pod = ranking.emplace_back(
          sdk::RankedPod{.pod = known.pod,
                         .usage = Bytes(usage->second),
                         .request = Bytes(scope.inodes ? 0 : static_cast<int64_t>(request)),
                         .growth_per_second = Bytes(growth.per_second),
                         .grower = growth.blamed});
      const bool matters =
          WorthEvicting(usage->second, growth.per_second, {scope.free, scope.mark});
      const char* excuse = known.shield != sdk::Shield::kNone ? "a critical or skipped pod"
                           : !growth.blamed                   ? "not filling it"
                           : pod.usage <= pod.request         ? "within its request"
                           : !matters                         ? "too small and slow to matter"
                                                              : nullptr;
      pod.standing = excuse ? excuse : "filling it";
      if (known.shield == sdk::Shield::kNone && OverPodMost(scope, pod))
        pod.standing = "over podMost, which counts from 10 minutes of age";
      pod.rank = !excuse;
    }
    absl::c_stable_sort(ranking, [](const sdk::RankedPod& a, const sdk::RankedPod& b) {
      return std::pair(a.growth_per_second * a.rank, a.usage) >
             std::pair(b.growth_per_second * b.rank, b.usage);
    });
    int place = 0;
    for (sdk::RankedPod& pod : ranking) pod.rank = pod.rank ? ++place : 0;
    return ranking;
  }

  // Nobody goes for what the pods did not take: kubelet may yet free that, by removing images.
  void Relieve(const std::string& name, const Scope& scope,
               const std::vector<sdk::RankedPod>& ranking, const sdk::Pods& offered,
               sdk::Evictions& evictions) {
    const std::string state =
        absl::StrCat("The disk (", name, ") has ", scope.Format(scope.free),
                     " free, under the mark of ", scope.Format(scope.mark), ".");
    evictions.condition = sdk::Condition{"DiskPressure", {"PreferNoSchedule"}};
    for (const sdk::RankedPod& pod : ranking) {
      if (pod.rank == 0) continue;
      const auto flight = host_.View().flights.find(Uid(*pod.pod));
      const bool leaving = flight != host_.View().flights.end();
      if (leaving && host_.Now() >= flight->second.due) continue;
      if (absl::c_linear_search(offered, pod.pod)) {
        evictions.pods.push_back(
            {Uid(*pod.pod),
             absl::StrCat(state, " The pod holds ", scope.Format(pod.usage.count()),
                          ", and has been filling it."),
             /*force=*/true, host_.Config<DiskConfig>().grace});
      } else if (!leaving) {
        break;
      }
      return;
    }
    warning_ = absl::StrCat("The disk (", name, ") is short, and no pod that can go is filling it");
  }

  sdk::Host& host_;
  std::map<std::string, Scope> scopes_;
  absl::Time measured_at_ = absl::InfinitePast();
  std::shared_ptr<const sdk::Roster> measured_;
  absl::Duration took_;
  std::vector<std::string> problems_;
  std::string warning_;
};

const sdk::BuiltinRegistration kRegistration(
    "disk-pressure-eviction-plugin",
    {.on_by_default = false,
     .create = [](sdk::Host& host) { return std::make_unique<DiskPlugin>(host); },
     .describe = sdk::ConfigUnder<DiskConfig>(
         "disk", "For disk-pressure-eviction-plugin, which is off unless `plugins` names it.")});

}  // namespace
}  // namespace spillway::disk
