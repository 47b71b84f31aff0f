#include "sdk/kernel/reader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "sdk/status_macros.h"

namespace spillway::kernel {
namespace {

absl::Status InFile(absl::string_view path, const absl::Status& status) {
  return {status.code(), absl::StrCat(path, ": ", status.message())};
}

absl::Status Damaged(absl::string_view path, absl::string_view why) {
  return InFile(path, absl::DataLossError(why));
}

std::string NumaMeminfoPath(int node) {
  return absl::StrCat("/sys/devices/system/node/node", node, "/meminfo");
}

struct Stat {
  Bytes droppable;
  Bytes huge;
  int64_t refaults;
};

absl::StatusOr<Stat> ParseStat(absl::string_view text, bool v2) {
  std::optional<int64_t> active, inactive, slab, huge, refaults;
  // On v1 the plain keys leave out the cgroup's children.
  SPILLWAY_RETURN_IF_ERROR(ParseKeyed(
      text, {{v2 ? "active_file" : "total_active_file", &active},
             {v2 ? "inactive_file" : "total_inactive_file", &inactive},
             {v2 ? "workingset_refault_file" : "total_workingset_refault_file", &refaults},
             {"slab_reclaimable", &slab},
             {"hugetlb", &huge}}));
  if (!active || !inactive) return absl::DataLossError("cut short");
  return Stat{Bytes(*active + *inactive + slab.value_or(0)), Bytes(huge.value_or(0)),
              refaults.value_or(0)};
}

absl::StatusOr<Activity> ParseVmstat(absl::string_view text) {
  std::optional<int64_t> kswapd, refaults, kills;
  SPILLWAY_RETURN_IF_ERROR(ParseKeyed(text, {{"pgsteal_kswapd", &kswapd},
                                             {"workingset_refault_file", &refaults},
                                             {"workingset_refault", &refaults},
                                             {"oom_kill", &kills}}));
  if (!kswapd) return absl::DataLossError("no pgsteal_kswapd");
  return Activity{*kswapd, refaults.value_or(0), kills.value_or(0)};
}

}  // namespace

template <typename Parser>
auto Reader::Parsed(const std::string& path, Access access, Parser parser) {
  using Result = decltype(parser(text_));
  const absl::Status read =
      access == Access::kPolled ? source_.Poll(path, text_) : source_.Read(path, text_);
  if (!read.ok()) return Result(read);
  Result result = parser(text_);
  return result.ok() ? std::move(result) : Result(InFile(path, result.status()));
}

absl::StatusOr<Meminfo> Reader::NodeMeminfo() {
  SPILLWAY_ASSIGN_OR_RETURN(node_, Parsed("/proc/meminfo", Access::kPolled, ParseMeminfo));
  return node_;
}

absl::StatusOr<Meminfo> Reader::NumaMeminfo(int node) {
  return Parsed(NumaMeminfoPath(node), Access::kPolled, ParseMeminfo);
}

absl::StatusOr<Headroom> Reader::NodeHeadroom() {
  SPILLWAY_ASSIGN_OR_RETURN(const Meminfo info, NodeMeminfo());
  if (!info.available) return Damaged("/proc/meminfo", "no MemAvailable");
  const auto arc = Parsed("/proc/spl/kstat/zfs/arcstats", Access::kPolled, ParseShrinkableArc);
  if (!arc.ok() && !absl::IsNotFound(arc.status())) return arc.status();
  const Bytes capacity = info.total - info.huge;
  return Headroom{capacity, std::min(capacity, *info.available + arc.value_or(Bytes()))};
}

absl::StatusOr<std::optional<Headroom>> Reader::CgroupHeadroom(const std::string& cgroup) {
  SPILLWAY_ASSIGN_OR_RETURN(const Bytes limit, Amount(cgroup, LimitFile(), Access::kPolled));
  if (limit == kMaxPlausibleBytes || (node_.total > Bytes() && limit > node_.total)) {
    return std::nullopt;
  }
  SPILLWAY_ASSIGN_OR_RETURN(const CgroupMemory memory, Memory(cgroup, Access::kPolled));
  // The kernel lets a cgroup overshoot only a little.
  if (limit == Bytes() || memory.charged > limit + limit / 4) {
    return Damaged(absl::StrCat(cgroup, "/", LimitFile()), "implausibly far below the usage");
  }
  return Headroom{limit, std::max(Bytes(), limit - memory.usage)};
}

absl::StatusOr<Headroom> Reader::NumaHeadroom(NodeSet nodes) {
  Headroom sum;
  for (int node = 0; node < 64; ++node) {
    if (!(nodes >> node & 1)) continue;
    SPILLWAY_ASSIGN_OR_RETURN(const Meminfo info, NumaMeminfo(node));
    if (!info.file) return Damaged(NumaMeminfoPath(node), "cut short");
    const auto zones = zones_.find(node);
    if (zones == zones_.end()) return Damaged("/proc/zoneinfo", absl::StrCat("no node ", node));
    const Bytes reserved = page_size_ * zones->second.reserved;
    const double huge = node_.huge_page_size.real() * static_cast<double>(info.huge_pages);
    if (huge > info.total.real()) return Damaged(NumaMeminfoPath(node), "implausible huge pages");
    if (reserved >= info.total) return Damaged("/proc/zoneinfo", "implausible watermarks");
    sum.capacity += info.total - Bytes(static_cast<int64_t>(huge));
    sum.left += std::max(Bytes(), info.free + *info.file - reserved);
  }
  return sum;
}

absl::StatusOr<std::map<int, Zones>> Reader::ReadZones() {
  zones_.clear();
  SPILLWAY_ASSIGN_OR_RETURN(auto zones, Parsed("/proc/zoneinfo", Access::kOnce, ParseZoneinfo));
  SPILLWAY_ASSIGN_OR_RETURN(const Meminfo info, NodeMeminfo());
  double pages = 0;
  for (const auto& [node, sum] : zones) pages += static_cast<double>(sum.managed);
  // MemTotal is the managed pages times the page size.
  const double exponent = std::log2(info.total.real() / std::max(pages, 1.0));
  if (exponent < 11.5 || exponent > 16.5) return Damaged("/proc/zoneinfo", "implausible page size");
  page_size_ = Bytes(int64_t{1} << std::lround(exponent));
  return zones_ = std::move(zones);
}

const char* Reader::LimitFile() const {
  return source_.mounts().v2 ? "memory.max" : "memory.limit_in_bytes";
}

const char* Reader::ChargeFile() const {
  return source_.mounts().v2 ? "memory.current" : "memory.usage_in_bytes";
}

absl::Status Reader::ReadCgroup(const std::string& cgroup, const std::string& file, Access access) {
  if (access == Access::kOnce) return source_.ReadCgroup(cgroup, file, text_);
  return source_.Poll(absl::StrCat(source_.mounts().memory, cgroup, "/", file), text_);
}

absl::StatusOr<Bytes> Reader::Amount(const std::string& cgroup, const std::string& file,
                                     Access access) {
  SPILLWAY_RETURN_IF_ERROR(ReadCgroup(cgroup, file, access));
  auto amount = ParseAmount(text_);
  return amount.ok() ? amount : InFile(absl::StrCat(cgroup, "/", file), amount.status());
}

absl::StatusOr<Bytes> Reader::Limit(const std::string& cgroup) {
  return Amount(cgroup, LimitFile(), Access::kOnce);
}

absl::StatusOr<Bytes> Reader::Charged(const std::string& cgroup) {
  return Amount(cgroup, ChargeFile(), Access::kOnce);
}

absl::StatusOr<CgroupMemory> Reader::Memory(const std::string& cgroup) {
  return Memory(cgroup, Access::kOnce);
}

absl::StatusOr<CgroupMemory> Reader::Memory(const std::string& cgroup, Access access) {
  const bool v2 = source_.mounts().v2;
  const std::string file = ChargeFile();
  // The charge is read on both sides of the caches, and the lower figure kept. Otherwise a cache
  // that grew or was dropped in between would pass for usage.
  SPILLWAY_ASSIGN_OR_RETURN(const Bytes before, Amount(cgroup, file, access));
  SPILLWAY_RETURN_IF_ERROR(ReadCgroup(cgroup, "memory.stat", access));
  absl::StatusOr<Stat> stat = ParseStat(text_, v2);
  if (!stat.ok()) return InFile(cgroup + "/memory.stat", stat.status());
  if (!v2) {
    // v1 does not say how much of the kernel's share is dentry and inode cache. In doubt, all is.
    const auto kernel = Amount(cgroup, "memory.kmem.usage_in_bytes", access);
    if (kernel.ok() && *kernel <= before) stat->droppable += *kernel;
  }
  SPILLWAY_ASSIGN_OR_RETURN(const Bytes after, Amount(cgroup, file, access));

  const auto [charged, higher] = std::minmax(before, after);
  if (higher == kMaxPlausibleBytes || (node_.total > Bytes() && higher > node_.total)) {
    return Damaged(absl::StrCat(cgroup, "/", file), "more than the machine has");
  }
  // The statistics lag the charge a little.
  if (stat->droppable > higher + higher / 4 + MiB(64)) {
    return Damaged(cgroup + "/memory.stat", "more cache than the cgroup holds");
  }
  const Bytes usage = std::max(Bytes(), charged - stat->droppable);
  return CgroupMemory{charged, usage, std::min(usage, stat->huge), stat->refaults};
}

absl::StatusOr<Bytes> Reader::NumaUsage(const std::string& cgroup, NodeSet nodes) {
  const bool v2 = source_.mounts().v2;
  if (!v2 && page_size_ == Bytes()) SPILLWAY_RETURN_IF_ERROR(ReadZones().status());
  const auto parse = [&](absl::string_view text) -> absl::StatusOr<Bytes> {
    SPILLWAY_ASSIGN_OR_RETURN(const int64_t anon,
                              ParseNumaRow(text, v2 ? "anon" : "hierarchical_anon", nodes));
    // v1 counts pages, and its "anon" includes shared memory.
    const int64_t other =
        ParseNumaRow(text, v2 ? "shmem" : "hierarchical_unevictable", nodes).value_or(0);
    const double bytes = static_cast<double>(anon + other) * (v2 ? 1 : page_size_.real());
    if (bytes > (node_.total > Bytes() ? node_.total : kMaxPlausibleBytes).real()) {
      return absl::DataLossError("more than the machine has");
    }
    return Bytes(static_cast<int64_t>(bytes));
  };
  return Parsed(source_.mounts().memory + cgroup + "/memory.numa_stat", Access::kOnce, parse);
}

absl::StatusOr<Pressure> Reader::PressureOf(const std::string& cgroup) {
  return Parsed(cgroup.empty() ? "/proc/pressure/memory"
                               : source_.mounts().unified + cgroup + "/memory.pressure",
                Access::kOnce, ParsePressure);
}

absl::StatusOr<NodeSet> Reader::NodesWithMemory() {
  return Parsed("/sys/devices/system/node/has_memory", Access::kOnce, ParseNodeSet);
}

absl::StatusOr<Activity> Reader::ReadActivity() {
  return Parsed("/proc/vmstat", Access::kPolled, ParseVmstat);
}

absl::StatusOr<int64_t> Reader::WatermarkScale() {
  const std::string path = "/proc/sys/vm/watermark_scale_factor";
  SPILLWAY_ASSIGN_OR_RETURN(const Bytes scale, Parsed(path, Access::kOnce, ParseAmount));
  if (scale.count() > 3000) return Damaged(path, "above the kernel's maximum");
  return scale.count();
}

}  // namespace spillway::kernel
