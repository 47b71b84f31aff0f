#include "sdk/kernel/pod_cgroups.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

namespace spillway::kernel {
namespace {

// kubelet knows a static pod by the hash in its mirror's annotation. An API server's UID there is a
// forgery, which would pass another pod's memory off as a critical pod's.
const std::string& KubeletUid(const Pod& pod) {
  constexpr size_t kApiUidLength = 36;
  const std::string* mirrored = FindAnnotation(pod, "kubernetes.io/config.mirror");
  return mirrored && mirrored->size() != kApiUidLength ? *mirrored : Uid(pod);
}

}  // namespace

std::string FindPodsRoot(const Source& source, const std::vector<std::string>& cgroups,
                         const std::vector<PodPtr>& pods) {
  std::vector<std::string> roots;
  for (const std::string& cgroup : cgroups) {
    if (absl::EndsWith(cgroup, "/kubepods") || absl::EndsWith(cgroup, "kubepods.slice")) {
      roots.push_back(cgroup);
    }
  }
  for (const std::string& root : roots) {
    for (const PodPtr& pod : pods) {
      if (!FindPodCgroup(source, root, *pod).empty()) return root;
    }
  }
  return roots.size() == 1 ? roots[0] : "";
}

std::string FindPodCgroup(const Source& source, const std::string& pods_root, const Pod& pod) {
  const std::string& uid = KubeletUid(pod);
  if (pods_root.empty() || uid.empty() || absl::StrContains(uid, '/')) return "";

  absl::string_view slice = absl::string_view(pods_root).substr(pods_root.rfind('/') + 1);
  const bool systemd = absl::ConsumeSuffix(&slice, ".slice");
  for (absl::string_view tier : {"burstable", "besteffort", ""}) {
    std::string cgroup = pods_root;
    if (systemd) {
      const std::string parent = absl::StrCat(slice, tier.empty() ? "" : "-", tier);
      if (!tier.empty()) absl::StrAppend(&cgroup, "/", parent, ".slice");
      absl::StrAppend(&cgroup, "/", parent, "-pod", absl::StrReplaceAll(uid, {{"-", "_"}}),
                      ".slice");
    } else {
      absl::StrAppend(&cgroup, tier.empty() ? "" : "/", tier, "/pod", uid);
    }
    if (source.HasCgroup(cgroup)) return cgroup;
  }
  return "";
}

bool IsNamedAfter(absl::string_view cgroup, const Pod& pod) {
  const absl::string_view name = cgroup.substr(cgroup.rfind('/') + 1);
  const std::string& uid = KubeletUid(pod);
  return name == "pod" + uid ||
         absl::StrContains(name,
                           absl::StrCat("-pod", absl::StrReplaceAll(uid, {{"-", "_"}}), ".slice"));
}

absl::StatusOr<std::string> NormalCgroup(const Mounts& mounts, absl::string_view written) {
  // The kernel would stop reading there, and so at a cgroup that was not checked.
  if (absl::StrContains(written, '\0')) {
    return absl::InvalidArgumentError("a cgroup's path may not hold a zero byte");
  }
  std::string path = absl::StrCat(absl::StripAsciiWhitespace(written), "/");
  if (absl::StartsWith(path, mounts.memory + "/")) path.erase(0, mounts.memory.size());
  std::string cgroup;
  for (absl::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part == "..") return absl::InvalidArgumentError("a cgroup's path may not hold \"..\"");
    if (part != ".") absl::StrAppend(&cgroup, "/", part);
  }
  if (cgroup.empty()) {
    return absl::InvalidArgumentError("that is the root cgroup; name one below it");
  }
  return cgroup;
}

std::vector<NodeSet> Confinements(const Source& source, const std::string& cgroup, NodeSet all) {
  std::vector<NodeSet> sets;
  std::vector<std::string> members = source.Children(cgroup);
  members.emplace_back(".");
  std::string text;
  for (const std::string& member : members) {
    const std::string folder = absl::StrCat(source.mounts().cpuset, cgroup, "/", member, "/");
    for (const char* file : {"cpuset.mems.effective", "cpuset.effective_mems", "cpuset.mems"}) {
      if (!source.Read(folder + file, text).ok()) continue;
      const NodeSet nodes = ParseNodeSet(text).value_or(0) & all;
      if (nodes != 0 && nodes != all && !absl::c_linear_search(sets, nodes)) sets.push_back(nodes);
      break;
    }
  }
  return sets;
}

std::vector<int> ProcessesOf(const Source& source, const std::string& cgroup) {
  std::vector<int> pids;
  std::string text;
  if (source.Read(source.mounts().memory + cgroup + "/cgroup.procs", text).ok()) {
    for (absl::string_view line : absl::StrSplit(text, '\n')) {
      // A process outside our PID namespace shows as 0, which to kill(2) means our own group.
      if (int pid = 0; absl::SimpleAtoi(line, &pid) && pid > 0) pids.push_back(pid);
    }
  }
  for (const std::string& child : source.Children(cgroup)) {
    for (const int pid : ProcessesOf(source, absl::StrCat(cgroup, "/", child))) pids.push_back(pid);
  }
  return pids;
}

}  // namespace spillway::kernel
