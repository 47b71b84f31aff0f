// Finds pods in the cgroup tree, under kubelet's cgroupfs and systemd drivers alike.
#pragma once

#include <string>
#include <vector>

#include "sdk/kernel/source.h"
#include "sdk/pod.h"

namespace spillway::kernel {

// Where a pod with no kubelet names its cgroup. On a cluster it means nothing, because there a
// pod's owner could point it at somebody else.
inline constexpr char kCgroupAnnotation[] = "spillway.dev/cgroup";

// The cgroup that holds kubelet's pods, among `cgroups`, or "". Of several, as on a machine that
// also runs a nested cluster, it is the one that holds these pods.
std::string FindPodsRoot(const Source& source, const std::vector<std::string>& cgroups,
                         const std::vector<PodPtr>& pods);

// The pod's cgroup, or "" if it has none yet.
std::string FindPodCgroup(const Source& source, const std::string& pods_root, const Pod& pod);

// Whether the last part of the path holds the pod's UID, as either driver writes it.
bool IsNamedAfter(absl::string_view cgroup, const Pod& pod);

// Turns "a/b/", "/a/b" or "/sys/fs/cgroup/a/b" into "/a/b". Refuses the root, and "..".
absl::StatusOr<std::string> NormalCgroup(const Mounts& mounts, absl::string_view written);

// Each set of NUMA nodes, short of all of them, to which a container of the pod is confined.
std::vector<NodeSet> Confinements(const Source& source, const std::string& cgroup, NodeSet all);

// The processes in a cgroup and below it.
std::vector<int> ProcessesOf(const Source& source, const std::string& cgroup);

}  // namespace spillway::kernel
