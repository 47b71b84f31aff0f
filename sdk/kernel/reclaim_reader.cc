// The part of Reader that says what reclaim may do in a cgroup, and what it has done.
#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "sdk/kernel/errors.h"
#include "sdk/kernel/reader.h"
#include "sdk/status_macros.h"

namespace spillway::kernel {

bool Reader::AtOwnLimit(const std::string& cgroup) {
  const Bytes limit =
      std::min(Limit(cgroup).value_or(kMaxPlausibleBytes),
               Amount(cgroup, "memory.high", Access::kOnce).value_or(kMaxPlausibleBytes));
  if (limit < kMaxPlausibleBytes && Charged(cgroup).value_or(Bytes()) > limit - limit / 10) {
    return true;
  }
  return absl::c_any_of(source_.Children(cgroup), [&](const std::string& child) {
    return AtOwnLimit(absl::StrCat(cgroup, "/", child));
  });
}

Bytes Reader::Protection(const std::string& cgroup, const std::string& ancestor) {
  if (!source_.mounts().v2) return {};
  Bytes least = kMaxPlausibleBytes;
  // From the top, where a node that protects nothing shows that at the first read.
  for (size_t end = ancestor.size(); end < cgroup.size() && least > Bytes();) {
    end = std::min(cgroup.find('/', end + 1), cgroup.size());
    least = std::min(
        least, Amount(cgroup.substr(0, end), "memory.min", Access::kPolled).value_or(Bytes()));
  }
  return least;
}

Bytes Reader::SwapAllowed(const std::string& cgroup) {
  const bool v2 = source_.mounts().v2;
  const absl::Status read = v2 ? source_.Poll("/proc/sys/vm/swappiness", text_)
                               : ReadCgroup(cgroup, "memory.swappiness", Access::kOnce);
  if (!read.ok() || ParseAmount(text_).value_or(Bytes()) == Bytes()) return {};
  const auto amount = [&](const char* file) { return Amount(cgroup, file, Access::kOnce); };
  // A kernel that does not account for swap has none of these files, and sets no limit.
  const auto limit = amount(v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes");
  if (absl::IsNotFound(limit.status())) return kMaxPlausibleBytes;
  if (!limit.ok() || *limit == kMaxPlausibleBytes) return limit.value_or(Bytes());
  if (v2) return std::max(Bytes(), *limit - amount("memory.swap.current").value_or(*limit));
  // v1 limits memory and swap together.
  const Bytes used =
      amount("memory.memsw.usage_in_bytes").value_or(*limit) - Charged(cgroup).value_or(Bytes());
  return std::max(Bytes(), *limit - Limit(cgroup).value_or(*limit) - used);
}

Swap Reader::SwapOf(const std::string& cgroup) {
  const bool v2 = source_.mounts().v2;
  std::optional<int64_t> active, inactive, swapped, cached;
  if (!ReadCgroup(cgroup, "memory.stat", Access::kOnce).ok() ||
      !ParseKeyed(text_, {{v2 ? "active_anon" : "total_active_anon", &active},
                          {v2 ? "inactive_anon" : "total_inactive_anon", &inactive},
                          {"total_swap", &swapped},
                          {"swapcached", &cached}})
           .ok()) {
    return {};
  }
  Swap swap = {.used = Bytes(swapped.value_or(0)), .allowed = SwapAllowed(cgroup)};
  if (v2) {
    // A page that was read back keeps its place in swap for a while, and is charged to both.
    swap.used = Amount(cgroup, "memory.swap.current", Access::kOnce).value_or(Bytes()) -
                Bytes(cached.value_or(0));
  }
  swap.used = std::clamp(swap.used, Bytes(), node_.swap_total);
  if (swap.allowed == Bytes()) return swap;

  // kubelet limits each container's swap, and leaves the pod's open.
  const std::vector<std::string> children = source_.Children(cgroup);
  if (children.empty()) swap.possible = Bytes(active.value_or(0) + inactive.value_or(0));
  for (const std::string& child : children) {
    swap.possible += SwapOf(absl::StrCat(cgroup, "/", child)).possible;
  }
  swap.possible = std::min(swap.possible, swap.allowed);
  return swap;
}

absl::StatusOr<Reclaim> Reader::ReclaimIn(const std::string& cgroup) {
  std::optional<int64_t> pages, kswapd, normal, movable, dma32;
  if (cgroup.empty()) {
    SPILLWAY_RETURN_IF_ERROR(source_.Poll("/proc/vmstat", text_));
    const absl::Status parsed = ParseKeyed(text_, {{"pgsteal_direct", &pages},
                                                   {"pgsteal_kswapd", &kswapd},
                                                   {"allocstall_normal", &normal},
                                                   {"allocstall_movable", &movable},
                                                   {"allocstall_dma32", &dma32}});
    if (!parsed.ok()) return InFile("/proc/vmstat", parsed);
    return Reclaim{normal.value_or(0) + movable.value_or(0) + dma32.value_or(0),
                   pages.value_or(0) + kswapd.value_or(0)};
  }
  SPILLWAY_RETURN_IF_ERROR(ReadCgroup(cgroup, "memory.stat", Access::kPolled));
  // v1 counts every page that leaves the cgroup, which errs towards reclaim that works.
  const absl::Status parsed =
      ParseKeyed(text_, {{source_.mounts().v2 ? "pgsteal" : "total_pgpgout", &pages}});
  if (!parsed.ok()) return InFile(cgroup + "/memory.stat", parsed);
  return pages ? Reclaim{LimitHits(cgroup), *pages} : Reclaim{};
}

}  // namespace spillway::kernel
