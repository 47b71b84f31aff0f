#include "sdk/kernel/reader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "sdk/kernel/errors.h"
#include "sdk/status_macros.h"

namespace spillway::kernel {
namespace {

std::string NumaMeminfoPath(int node) {
  return absl::StrCat("/sys/devices/system/node/node", node, "/meminfo");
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
  Bytes free = info.free;
  for (const auto& [node, zones] : zones_) free -= page_size_ * zones.reserved;
  return Headroom{capacity, std::min(capacity, *info.available + arc.value_or(Bytes())),
                  std::clamp(free, Bytes(), *info.available)};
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
    sum.left += std::max(Bytes(), info.free + *info.file + info.kernel_cache - reserved);
    sum.free += std::max(Bytes(), info.free - reserved);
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

Bytes Reader::PerCpuFree(NodeSet nodes) const {
  Bytes sum;
  for (const auto& [node, zones] : zones_) {
    if (node < 64 && (nodes >> node & 1)) sum += page_size_ * zones.per_cpu;
  }
  return sum;
}

absl::StatusOr<Bytes> Reader::FreeZram() {
  const auto free = Parsed("/proc/swaps", Access::kOnce, ParseFreeZram);
  return absl::IsNotFound(free.status()) ? Bytes() : free;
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
