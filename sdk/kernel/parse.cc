#include "sdk/kernel/parse.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <vector>

#include "sdk/status_macros.h"

namespace spillway::kernel {
namespace {

using absl::string_view;

absl::Status Absurd(string_view what) {
  return absl::DataLossError(absl::StrCat("implausible ", what));
}

// The kernel ends every file with a newline. Without it, the last number may have lost digits.
absl::Status CheckWhole(string_view text) {
  return absl::EndsWith(text, "\n") ? absl::OkStatus() : absl::DataLossError("cut short");
}

// Takes the next word off the front of `text`.
string_view Word(string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  // find_first_of would build a table of 256 entries at each call.
  const auto end = absl::c_find_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\n'; });
  const string_view word = text.substr(0, end - text.begin());
  text.remove_prefix(word.size());
  return word;
}

bool Number(string_view word, int64_t* value) {
  return absl::SimpleAtoi(word, value) && *value >= 0 && *value <= kMaxPlausibleBytes.count();
}

struct Zone {
  int node = -1;
  int64_t free = -1, low = -1, high = -1, managed = -1, boost = 0;
};

absl::Status AddZone(const Zone& zone, string_view protections, std::map<int, Zones>& nodes) {
  if (std::min({zone.free, zone.low, zone.high, zone.managed}) < 0 || zone.node < 0) {
    return absl::DataLossError("a zone is incomplete");
  }
  int64_t protection = 0;
  for (string_view word : absl::StrSplit(protections, absl::ByAnyChar("(), "), absl::SkipEmpty())) {
    int64_t pages = 0;
    if (!Number(word, &pages)) return Absurd("protection");
    protection = std::max(protection, pages);
  }
  Zones& sum = nodes[zone.node];
  sum.managed += zone.managed;
  // A boost raises the watermarks for a while to fight fragmentation, and reserves nothing.
  sum.reserved += std::clamp<int64_t>(zone.high - zone.boost + protection, 0, zone.managed);
  sum.below_low_watermark += zone.managed > 0 && zone.free < zone.low;
  return sum.managed > kMaxPlausibleBytes.count() / 4096 ? Absurd("zone size") : absl::OkStatus();
}

}  // namespace

absl::Status ParseKeyed(string_view text, std::initializer_list<Wanted> wanted) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  for (string_view line : absl::StrSplit(text, '\n')) {
    string_view key = Word(line);
    if (key == "Node") {
      Word(line);
      key = Word(line);
    }
    absl::ConsumeSuffix(&key, ":");
    for (const Wanted& want : wanted) {
      if (want.key != key) continue;
      int64_t value = 0;
      if (!Number(Word(line), &value)) return Absurd(key);
      if (Word(line) == "kB") value *= 1024;
      if (value > kMaxPlausibleBytes.count()) return Absurd(key);
      *want.value = value;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> ParseAmount(string_view text) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  int64_t value = 0;
  if (text == "max\n") return kMaxPlausibleBytes;
  if (!absl::SimpleAtoi(text, &value) || value < 0) return Absurd("amount");
  return std::min(Bytes(value), kMaxPlausibleBytes);
}

absl::StatusOr<Meminfo> ParseMeminfo(string_view text) {
  std::optional<int64_t> total, free, available, active, inactive, huge, pages, page_size,
      swap_total, swap_free, kernel_cache, all_active, all_inactive, unevictable;
  SPILLWAY_RETURN_IF_ERROR(ParseKeyed(text, {{"MemTotal", &total},
                                             {"MemFree", &free},
                                             {"MemAvailable", &available},
                                             {"Active(file)", &active},
                                             {"Inactive(file)", &inactive},
                                             {"Hugetlb", &huge},
                                             {"HugePages_Total", &pages},
                                             {"Hugepagesize", &page_size},
                                             {"SwapTotal", &swap_total},
                                             {"SwapFree", &swap_free},
                                             {"SReclaimable", &kernel_cache},
                                             {"Active", &all_active},
                                             {"Inactive", &all_inactive},
                                             {"Unevictable", &unevictable}}));
  if (!total || !free) return absl::DataLossError("no MemTotal or MemFree");
  if (*total == 0) return Absurd("MemTotal");
  if (*free > *total) return Absurd("MemFree");
  // The kernel's reserves are all that can make free memory unavailable.
  if (available > total || (available == 0 && *free > *total / 4)) return Absurd("MemAvailable");
  Meminfo info = {.total = Bytes(*total),
                  .free = Bytes(*free),
                  .huge_pages = pages.value_or(0),
                  .huge_page_size = Bytes(page_size.value_or(0))};
  if (available) info.available = Bytes(*available);
  if (active && inactive) info.file = Bytes(*active + *inactive);
  if (info.file > info.total) return Absurd("file cache");
  if (info.huge_pages > *total / std::max<int64_t>(page_size.value_or(0), 4096) || huge >= total) {
    return Absurd("huge pages");
  }
  info.huge = huge ? Bytes(*huge) : info.huge_page_size * info.huge_pages;
  if (swap_free > swap_total) return Absurd("SwapFree");
  if (kernel_cache > total) return Absurd("SReclaimable");
  info.swap_total = Bytes(swap_total.value_or(0));
  info.swap_free = Bytes(swap_free.value_or(0));
  info.kernel_cache = Bytes(kernel_cache.value_or(0));
  if (kernel_cache && all_active && all_inactive && unevictable) {
    info.kernel_held = std::max(Bytes(), Bytes(*total - *free - *all_active - *all_inactive -
                                               *unevictable - *kernel_cache) -
                                             info.huge);
  }
  return info;
}

absl::StatusOr<Bytes> ParseFreeZram(string_view text) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  Bytes free;
  for (string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::StrContains(Word(line), "/zram")) continue;
    Word(line);  // The column that gives the type.
    int64_t size = 0, used = 0;
    if (!Number(Word(line), &size) || !Number(Word(line), &used) || used > size) {
      return Absurd("size of zram");
    }
    free += KiB(size - used);
    if (free > kMaxPlausibleBytes) return Absurd("size of zram");
  }
  return free;
}

absl::StatusOr<Bytes> ParseShrinkableArc(string_view text) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  int64_t size = -1, floor = -1;
  for (string_view line : absl::StrSplit(text, '\n')) {
    const string_view key = Word(line);
    if (key != "size" && key != "c_min") continue;
    Word(line);  // The column that gives the type.
    if (!Number(Word(line), key == "size" ? &size : &floor)) return Absurd(key);
  }
  if (size < 0 || floor < 0) return absl::DataLossError("no size or c_min");
  return Bytes(std::max<int64_t>(size - floor, 0));
}

absl::StatusOr<std::map<int, Zones>> ParseZoneinfo(string_view text) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  std::map<int, Zones> nodes;
  Zone zone;
  // A zone's lists come after its protection, which ends all else that we read of it.
  Zones* last = nullptr;
  for (string_view line : absl::StrSplit(text, '\n')) {
    const string_view key = Word(line);
    if (key == "Node") {
      if (zone.node >= 0) return absl::DataLossError("a zone is incomplete");
      if (!absl::SimpleAtoi(absl::StripSuffix(Word(line), ","), &zone.node)) return Absurd("node");
    } else if (key == "protection:") {
      SPILLWAY_RETURN_IF_ERROR(AddZone(zone, line, nodes));
      last = &nodes[std::exchange(zone, {}).node];
    } else if (key == "count:" && last) {
      int64_t pages = 0;
      if (!Number(Word(line), &pages) || (last->per_cpu += pages) > last->managed) {
        return Absurd("per-CPU list");
      }
    } else if (int64_t* field = key == "pages" && Word(line) == "free" ? &zone.free
                                : key == "low"                         ? &zone.low
                                : key == "high"                        ? &zone.high
                                : key == "boost"                       ? &zone.boost
                                : key == "managed"                     ? &zone.managed
                                                                       : nullptr) {
      if (!Number(Word(line), field)) return Absurd(key);
    }
  }
  if (zone.node >= 0 || nodes.empty()) return absl::DataLossError("cut short");
  return nodes;
}

absl::StatusOr<Pressure> ParsePressure(string_view text) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  Pressure pressure = {-1, -1};
  for (string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    double& share = Word(line) == "some" ? pressure.some : pressure.full;
    string_view word = Word(line);
    if (!absl::ConsumePrefix(&word, "avg10=") || !absl::SimpleAtod(word, &share) ||
        !(share >= 0 && share <= 100)) {
      return Absurd("avg10");
    }
  }
  if (pressure.some < 0 || pressure.full < 0) return absl::DataLossError("cut short");
  return pressure;
}

absl::StatusOr<NodeSet> ParseNodeSet(string_view text) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  NodeSet nodes = 0;
  for (string_view range : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const size_t dash = range.find('-');
    int64_t first = 0, last = 0;
    if (!Number(range.substr(0, dash), &first) || !Number(range.substr(dash + 1), &last) ||
        last < first) {
      return Absurd("node list");
    }
    for (int64_t node = first; node <= last && node < 64; ++node) nodes |= NodeSet{1} << node;
  }
  return nodes;
}

std::string FormatNodeSet(NodeSet nodes) {
  std::string text;
  for (int node = 0; node < 64; ++node) {
    if (nodes >> node & 1) absl::StrAppend(&text, text.empty() ? "" : ",", node);
  }
  return text;
}

absl::StatusOr<int64_t> ParseNumaRow(string_view text, string_view row, NodeSet nodes) {
  SPILLWAY_RETURN_IF_ERROR(CheckWhole(text));
  for (string_view line : absl::StrSplit(text, '\n')) {
    const string_view key = Word(line);
    if (key.substr(0, key.find('=')) != row) continue;
    int64_t sum = 0;
    for (string_view word : absl::StrSplit(line, ' ', absl::SkipEmpty())) {
      const size_t equals = word.find('=');
      int64_t node = 0, amount = 0;
      if (word[0] != 'N' || !Number(word.substr(1, equals - 1), &node) ||
          !Number(word.substr(equals + 1), &amount)) {
        return Absurd(row);
      }
      if (node < 64 && (nodes >> node & 1)) sum += amount;
      if (sum > kMaxPlausibleBytes.count()) return Absurd(row);
    }
    return sum;
  }
  return absl::DataLossError(absl::StrCat("no ", row));
}

absl::StatusOr<Mounts> ParseMountinfo(string_view text) {
  Mounts mounts;
  for (string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<string_view, string_view> halves = absl::StrSplit(line, " - ");
    const std::vector<string_view> place = absl::StrSplit(halves.first, ' ');
    const std::vector<string_view> kind = absl::StrSplit(halves.second, ' ');
    if (place.size() < 5 || kind.size() < 3) continue;
    const std::vector<string_view> options = absl::StrSplit(kind[2], ',');
    // The first mount of a controller wins, as it does in libcgroup.
    const auto take = [&](std::string& mount, bool matches) {
      if (matches && mount.empty()) mount = std::string(place[4]);
    };
    take(mounts.unified, kind[0] == "cgroup2");
    if (kind[0] != "cgroup") continue;
    take(mounts.memory, absl::c_linear_search(options, "memory"));
    take(mounts.cpu, absl::c_linear_search(options, "cpu"));
    take(mounts.cpuset, absl::c_linear_search(options, "cpuset"));
  }
  if (mounts.memory.empty()) {
    if (mounts.unified.empty()) return absl::NotFoundError("no memory cgroup is mounted");
    mounts.v2 = true;
    mounts.memory = mounts.cpu = mounts.cpuset = mounts.unified;
  }
  return mounts;
}

}  // namespace spillway::kernel
