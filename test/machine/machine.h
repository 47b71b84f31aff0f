// A described machine, written out as the kernel's files, and its pods.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "sdk/kernel/source.h"
#include "sdk/pod.h"
#include "test/support/support.h"

namespace spillway::test {

struct PodState {
  std::string name;
  Bytes anon;
  Bytes request;
  Bytes cache;
  Bytes shmem;
  std::optional<Bytes> limit;
  int priority = 0;
  bool reclaimed = false;
  // The kind of its controller; empty for none.
  std::string owner = "ReplicaSet";
  std::optional<int> numa_node;
  int64_t refaults = 0;
  std::optional<int> terminating_grace;
  std::map<std::string, std::string> annotations;
  std::map<std::string, std::string> labels;
  // Other than memory.
  std::map<std::string, std::string> requests;
  // Its controller's name; by default one of its own.
  std::string workload;
  // Kernel memory: what it holds, and dentries and inodes.
  Bytes kernel;
  Bytes kernel_cache;
  Bytes memory_min;
  // `swapped` is no part of `anon`.
  bool may_swap = false;
  Bytes swapped;
  double stalled_percent = 0;
  // Whether its status says that its container runs.
  bool shown_running = true;
  // A second one, in its spec alone.
  bool container_without_request = false;
};

// Its UID is "uid-" and its name.
Pod MakePod(const PodState& state);

struct NumaState {
  Bytes total;
  Bytes free;
  Bytes file;
};

class Machine {
 public:
  bool v2 = true;
  bool systemd = false;
  Bytes page = KiB(4);
  Bytes total = GiB(16);
  Bytes huge;
  Bytes swap;
  bool swap_is_zram = false;
  // Free, on the CPUs' own lists.
  Bytes per_cpu;
  // Held by system.slice/service.service.
  Bytes service;
  Bytes zfs_arc;
  // Dentries and inodes that are no pod's.
  Bytes other_kernel_cache;
  // By default, all that is available and is no cache.
  std::optional<Bytes> free;
  std::optional<Bytes> pods_limit;
  int64_t pods_limit_hits = 0;
  // Each pod's memory is in a container's cgroup below its own.
  bool containers = false;
  // With containers: only their statistics are kept up, as Linux may do for two seconds.
  bool late_statistics = false;
  double stalled_percent = 0;
  int64_t kswapd_pages = 0;
  // Allocations that had to reclaim.
  int64_t direct_reclaims = 0;
  int64_t oom_kills = 0;
  std::vector<NumaState> numa;
  std::deque<PodState> pods;

  PodState& Add(PodState pod) { return pods.emplace_back(std::move(pod)); }
  PodState& operator[](const std::string& name);
  bool Has(const std::string& name) const;
  // Takes its cgroup away too.
  void Remove(const std::string& name);

  Bytes Available() const;
  // Gives the service whatever leaves this much.
  void LeaveAvailable(Bytes left) { service += Available() - left; }

  // Writes the files whose content has changed.
  void Write();
  // Replaces one file, or with no text removes it, until Repair.
  void Damage(const std::string& path, const std::optional<std::string>& text);
  void Repair() { damaged_.clear(); }

  const std::string& root() const { return dir_.path(); }
  const std::map<std::string, std::string>& files() const { return written_; }
  std::string CgroupOf(const std::string& name) const;
  std::string MemoryMount() const { return v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory"; }
  std::vector<PodPtr> Pods() const;
  std::unique_ptr<kernel::Source> Open() const;

 private:
  void Put(const std::string& path, const std::string& text);
  void PutCgroup(const std::string& cgroup, const PodState& state, bool leaf);
  void PutNuma();

  TempDir dir_;
  std::map<std::string, std::string> written_;
  std::map<std::string, bool> damaged_;
};

}  // namespace spillway::test
