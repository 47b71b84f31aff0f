// Parsers for the kernel's memory files. Each refuses text that is cut short or absurd.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>

#include "sdk/quantity.h"

namespace spillway::kernel {

// A set of NUMA nodes: bit N is node N. Nodes from 64 up are left out.
using NodeSet = uint64_t;

// Reads lines of "KEY VALUE", "KEY: VALUE kB" or "Node 0 KEY: VALUE kB". A key that is absent
// leaves its value alone.
struct Wanted {
  absl::string_view key;
  std::optional<int64_t>* value;
};
absl::Status ParseKeyed(absl::string_view text, std::initializer_list<Wanted> wanted);

// A file that holds one amount. "max", and v1's way of saying it, are kMaxPlausibleBytes.
absl::StatusOr<Bytes> ParseAmount(absl::string_view text);

// /proc/meminfo, or a NUMA node's meminfo.
struct Meminfo {
  Bytes total;
  Bytes free;
  // A NUMA node has none.
  std::optional<Bytes> available;
  // File cache, active or not. Shared memory is no part of it.
  std::optional<Bytes> file;
  // Set aside as huge pages. A NUMA node gives only a count.
  Bytes huge;
  int64_t huge_pages = 0;
  Bytes huge_page_size;
  Bytes swap_total;
  Bytes swap_free;
  // Dentries, inodes and other kernel memory that reclaim can take.
  Bytes kernel_cache;
  // What is neither free, nor processes' pages, nor cache: pipe and socket buffers, page tables and
  // the like. Zero if the file does not say enough.
  Bytes kernel_held;
};
absl::StatusOr<Meminfo> ParseMeminfo(absl::string_view text);

// What ZFS would give back: the ARC above its floor.
absl::StatusOr<Bytes> ParseShrinkableArc(absl::string_view text);

// The zones of one NUMA node, in pages.
struct Zones {
  int64_t managed = 0;
  // What the kernel keeps from user processes: high watermarks and low-memory protection.
  int64_t reserved = 0;
  int below_low_watermark = 0;
  // Free, but on the CPUs' own lists, which MemFree and MemAvailable leave out.
  int64_t per_cpu = 0;
};
absl::StatusOr<std::map<int, Zones>> ParseZoneinfo(absl::string_view text);

// The part of the free swap, by /proc/swaps, that is itself memory.
absl::StatusOr<Bytes> ParseFreeZram(absl::string_view text);

// Shares of the last 10 s, in percent, for which some or all tasks waited for memory.
struct Pressure {
  double some = 0;
  double full = 0;
};
absl::StatusOr<Pressure> ParsePressure(absl::string_view text);

// "0-1,3".
absl::StatusOr<NodeSet> ParseNodeSet(absl::string_view text);
std::string FormatNodeSet(NodeSet nodes);

// The sum, over `nodes`, of one row of memory.numa_stat, in that file's unit.
absl::StatusOr<int64_t> ParseNumaRow(absl::string_view text, absl::string_view row, NodeSet nodes);

// Where each controller is mounted; empty if it is not. On a hybrid host `memory` is a v1 mount,
// and `unified` has only the pressure files.
struct Mounts {
  bool v2 = false;
  std::string memory;
  std::string cpu;
  std::string cpuset;
  std::string unified;

  bool operator==(const Mounts&) const = default;
};
absl::StatusOr<Mounts> ParseMountinfo(absl::string_view text);

}  // namespace spillway::kernel
