// Memory figures from /proc and from cgroup v1, v2 and hybrid trees.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sdk/kernel/source.h"

namespace spillway::kernel {

// How much a scope has, and how much of that the kernel could still hand out. Swap is neither.
struct Headroom {
  Bytes capacity;
  Bytes left;
};

struct CgroupMemory {
  // Everything charged to the cgroup.
  Bytes charged;
  // The same without the caches that the kernel can drop. Shared memory and tmpfs count.
  Bytes usage;
  // The part of `usage` in huge pages, which a pod requests separately.
  Bytes huge;
  // Pages of cache that were dropped and then needed again, since the cgroup was made.
  int64_t refaults = 0;
  // The part of `usage` in shared memory and tmpfs.
  Bytes shared;
};

// Counts since boot.
struct Activity {
  int64_t kswapd_pages = 0;
  int64_t refaults = 0;
  int64_t oom_kills = 0;
};

// Every error names the file. A figure that is returned has passed the plausibility checks.
// One thread at a time may use a Reader.
class Reader {
 public:
  explicit Reader(Source& source) : source_(source) {}

  // MemAvailable plus the ZFS ARC above its floor, of MemTotal less huge pages.
  absl::StatusOr<Headroom> NodeHeadroom();
  // The limit less the usage; nothing if the cgroup has no limit. Keeps the cgroup's files open.
  absl::StatusOr<std::optional<Headroom>> CgroupHeadroom(const std::string& cgroup);
  // Free and file pages, less the zones' reserves as ReadZones last saw them.
  absl::StatusOr<Headroom> NumaHeadroom(NodeSet nodes);

  // Linux may show a cgroup's statistics up to 2 s late unless it is a leaf, so its children are
  // read too when they do not add up to its charge. That misses a cgroup that is turning cache into
  // usage, which kThorough does not.
  enum class Care { kUsual, kThorough };
  absl::StatusOr<CgroupMemory> Memory(const std::string& cgroup, Care care = Care::kUsual);
  // Memory's `charged` alone, which is exact and far cheaper. Keeps the file open.
  absl::StatusOr<Bytes> Charged(const std::string& cgroup);
  // kMaxPlausibleBytes if there is none.
  absl::StatusOr<Bytes> Limit(const std::string& cgroup);
  // The cgroup's anonymous and shared memory on these NUMA nodes.
  absl::StatusOr<Bytes> NumaUsage(const std::string& cgroup, NodeSet nodes);
  // The whole node's, for the root cgroup.
  absl::StatusOr<Pressure> PressureOf(const std::string& cgroup);

  absl::StatusOr<Meminfo> NodeMeminfo();
  absl::StatusOr<Meminfo> NumaMeminfo(int node);
  absl::StatusOr<NodeSet> NodesWithMemory();
  absl::StatusOr<std::map<int, Zones>> ReadZones();
  absl::StatusOr<Activity> ReadActivity();
  // vm.watermark_scale_factor, in ten-thousandths.
  absl::StatusOr<int64_t> WatermarkScale();

 private:
  enum class Access { kOnce, kPolled };

  template <typename Parser>
  auto Parsed(const std::string& path, Access access, Parser parser);
  absl::Status ReadCgroup(const std::string& cgroup, const std::string& file, Access access);
  absl::StatusOr<Bytes> Amount(const std::string& cgroup, const std::string& file, Access access);
  struct Shown;
  absl::StatusOr<Shown> ReadShown(const std::string& cgroup, Access access);
  bool HitLimitUnseen(const std::string& cgroup, const Shown& shown);
  std::vector<CgroupMemory> ReadParts(const std::string& cgroup, std::optional<Bytes> much_cache);
  const char* LimitFile() const;
  const char* ChargeFile() const;

  Source& source_;
  std::string text_;
  Meminfo node_;
  std::map<int, Zones> zones_;
  // Worked out from the files, since a capture may come from another kind of machine.
  Bytes page_size_;
  // What Memory last gave, by cgroup.
  absl::flat_hash_map<std::string, CgroupMemory> remembered_;
  // The statistics that CgroupHeadroom last saw, and the limit's hits when it first saw them.
  std::pair<size_t, int64_t> seen_;
};

}  // namespace spillway::kernel
