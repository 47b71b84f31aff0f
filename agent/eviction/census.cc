#include "agent/eviction/census.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <bit>

#include "sdk/kernel/pod_cgroups.h"
#include "sdk/kernel/reader.h"
#include "sdk/vetting.h"

namespace spillway::eviction {
namespace {

constexpr size_t kMostServices = 256;

bool IsWithin(const std::string& cgroup, const std::string& ancestor) {
  return absl::StartsWith(cgroup + "/", ancestor + "/");
}

// The deepest cgroup above all those that the pods name.
std::string CommonParent(const kernel::Source& source, const std::vector<PodPtr>& pods) {
  std::optional<std::string> parent;
  for (const PodPtr& pod : pods) {
    const std::string* written = FindAnnotation(*pod, kernel::kCgroupAnnotation);
    const auto cgroup = kernel::NormalCgroup(source.mounts(), written ? *written : "");
    if (!cgroup.ok() || !source.HasCgroup(*cgroup)) continue;
    const std::string above = cgroup->substr(0, cgroup->rfind('/'));
    if (!parent) parent = above;
    while (!IsWithin(above, *parent)) parent->resize(parent->rfind('/'));
  }
  return parent.value_or("");
}

// The nearest cgroup with a limit, from this one up; failing that, this one.
std::string NearestLimited(kernel::Source& source, const std::string& cgroup) {
  kernel::Reader reader(source);
  for (std::string above = cgroup; !above.empty(); above.resize(above.rfind('/'))) {
    if (reader.Limit(above).value_or(kMaxPlausibleBytes) < kMaxPlausibleBytes) return above;
  }
  return cgroup;
}

// The cgroups near the top that are outside the pods' and have no smaller part to blame.
std::vector<std::string> Services(const std::vector<std::string>& cgroups,
                                  const sdk::Roster& roster) {
  std::vector<std::string> near_top;
  for (const std::string& cgroup : cgroups) {
    if (absl::c_count(cgroup, '/') <= 2) near_top.push_back(cgroup);
  }
  std::vector<std::string> services;
  for (const std::string& cgroup : near_top) {
    const auto overlaps = [&](const std::string& other) {
      return !other.empty() && (IsWithin(cgroup, other) || IsWithin(other, cgroup));
    };
    const auto child = absl::c_lower_bound(near_top, cgroup + "/");
    if (overlaps(roster.pods_root) || (child != near_top.end() && IsWithin(*child, cgroup)) ||
        absl::c_any_of(roster.pods, [&](const auto& known) { return overlaps(known.cgroup); })) {
      continue;
    }
    if (services.size() < kMostServices) services.push_back(cgroup);
  }
  return services;
}

}  // namespace

std::string CensusTaker::FindRoot(const std::vector<PodPtr>& pods, const EvictionConfig& config,
                                  Census& census) {
  std::string root;
  if (!config.pods_cgroup.empty()) {
    root = kernel::NormalCgroup(source_.mounts(), config.pods_cgroup).value_or("");
    if (!root.empty() && source_.HasCgroup(root)) return root;
    census.problems.push_back(absl::StrCat("eviction.podsCgroup: no cgroup ", config.pods_cgroup));
    return "";
  }
  if (naming_ != CgroupNaming::kAnnotation) root = kernel::FindPodsRoot(source_, cgroups_, pods);
  if (root.empty() && naming_ != CgroupNaming::kKubelet) {
    return NearestLimited(source_, CommonParent(source_, pods));
  }
  if (root.empty()) {
    census.problems.emplace_back(
        "cannot find kubelet's kubepods cgroup; mount the node's tree at /sys/fs/cgroup, or set "
        "eviction.podsCgroup");
  }
  return root;
}

void CensusTaker::Locate(const std::string& root, sdk::KnownPod& known, Census& census) {
  if (naming_ != CgroupNaming::kAnnotation) {
    known.cgroup = kernel::FindPodCgroup(source_, root, *known.pod);
  }
  const std::string* written = FindAnnotation(*known.pod, kernel::kCgroupAnnotation);
  if (naming_ == CgroupNaming::kKubelet || !known.cgroup.empty() || !written) return;
  const auto cgroup = kernel::NormalCgroup(source_.mounts(), *written);
  if (cgroup.ok() && source_.HasCgroup(*cgroup)) {
    known.cgroup = *cgroup;
  } else {
    census.problems.push_back(
        absl::StrCat("pod ", FullName(*known.pod), ": cgroup \"", *written, "\": ",
                     cgroup.ok() ? "there is none under " + source_.mounts().memory
                                 : cgroup.status().message().data()));
  }
  if (naming_ != CgroupNaming::kAnnotation) return;
  const std::vector<int> pids =
      known.cgroup.empty() ? std::vector<int>() : kernel::ProcessesOf(source_, known.cgroup);
  known.active = !pids.empty();
  if (absl::c_linear_search(pids, getpid())) known.shield = sdk::Shield::kAlways;
}

Census CensusTaker::Take(const std::vector<PodPtr>& pods, bool synced, const EvictionConfig& config,
                         absl::Time now) {
  // libcgroup visits every file of the tree, so this is done seldom.
  const bool lost = last_->pods_root.empty() && naming_ == CgroupNaming::kKubelet;
  if (now - walked_at_ >= (lost ? absl::Seconds(5) : absl::Minutes(5))) {
    cgroups_ = source_.Walk(3);
    walked_at_ = now;
  }
  Census census;
  sdk::Roster roster = {.synced = synced, .pods_root = FindRoot(pods, config, census)};
  const sdk::VettingRules rules = {config.skip_annotations, config.skip_labels, self_uid_};
  for (const PodPtr& pod : pods) {
    census.listed[Uid(*pod)] = pod;
    sdk::KnownPod known = {.pod = pod,
                           .active = IsActive(*pod),
                           .shield = sdk::ShieldOf(*pod, rules),
                           .memory_request = MemoryRequestOf(*pod)};
    Locate(roster.pods_root, known, census);
    if (known.active || !known.cgroup.empty()) roster.pods.push_back(std::move(known));
  }
  // A pod that was deleted by force holds its memory until kubelet has caught up. With no kubelet,
  // a manifest that is removed withdraws the pod.
  for (const sdk::KnownPod& known : last_->pods) {
    if (naming_ == CgroupNaming::kKubelet && !census.listed.contains(Uid(*known.pod)) &&
        !known.cgroup.empty() && source_.HasCgroup(known.cgroup) &&
        absl::c_none_of(roster.pods, [&](const auto& p) { return p.cgroup == known.cgroup; })) {
      roster.pods.push_back(known);
      roster.pods.back().active = false;
    }
  }

  const kernel::NodeSet nodes = kernel::Reader(source_).NodesWithMemory().value_or(0);
  for (sdk::KnownPod& known : roster.pods) {
    if (std::popcount(nodes) < 2 || known.cgroup.empty()) continue;
    std::vector<kernel::NodeSet> confined = kernel::Confinements(source_, known.cgroup, nodes);
    // An ended pod's memory is still on its nodes.
    if (known.active || !confined.empty()) known.confined_to = std::move(confined);
  }
  roster.services = Services(cgroups_, roster);
  if (!(roster == *last_)) last_ = std::make_shared<sdk::Roster>(std::move(roster));
  census.roster = last_;
  return census;
}

}  // namespace spillway::eviction
