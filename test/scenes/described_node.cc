#include "test/scenes/described_node.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

namespace spillway::scenes {
namespace {

const absl::Status kNoSuchFile = absl::NotFoundError("no such file");

void Add(std::string& text, absl::string_view key, Bytes bytes) {
  absl::StrAppend(&text, key, " ", bytes.count(), "\n");
}

}  // namespace

DescribedNode::DescribedNode(bool v2, bool limited, Bytes capacity)
    : limited_(limited), capacity_(capacity), total_(limited ? capacity * 4 : capacity) {
  mounts_ = {.v2 = v2, .memory = "/cgroup", .unified = "/cgroup"};
}

std::string DescribedNode::CgroupOf(size_t pod) { return absl::StrCat(kPodsRoot, "/", pod); }

DescribedNode::Usage DescribedNode::Sum() const {
  Usage sum;
  for (const Usage& pod : pods) {
    sum = {sum.anon + pod.anon, sum.shared + pod.shared, sum.locked + pod.locked,
           sum.kernel + pod.kernel, sum.cache + pod.cache};
  }
  return sum;
}

absl::Status DescribedNode::Describe(absl::string_view cgroup, absl::string_view file,
                                     std::string& text) const {
  text.clear();
  size_t index = 0;
  const bool pod = absl::ConsumePrefix(&cgroup, "/pods/") && absl::SimpleAtoi(cgroup, &index);
  if (!pod && cgroup != kPodsRoot) return kNoSuchFile;
  const Usage usage = pod ? pods.at(index) : Sum();
  const bool v2 = mounts_.v2;
  if (file == (v2 ? "memory.current" : "memory.usage_in_bytes")) {
    absl::StrAppend(&text, (usage.held() + usage.cache).count(), "\n");
  } else if (file == (v2 ? "memory.max" : "memory.limit_in_bytes")) {
    absl::StrAppend(&text, (pod || !limited_ ? kMaxPlausibleBytes : capacity_).count(), "\n");
  } else if (file == "memory.kmem.usage_in_bytes" && !v2) {
    absl::StrAppend(&text, usage.kernel.count(), "\n");
  } else if (file == "memory.stat") {
    Add(text, v2 ? "anon" : "total_rss", usage.anon);
    Add(text, v2 ? "file" : "total_cache", usage.cache + usage.shared + usage.locked);
    Add(text, v2 ? "shmem" : "total_shmem", usage.shared);
    Add(text, v2 ? "inactive_file" : "total_inactive_file", usage.cache);
    Add(text, v2 ? "active_file" : "total_active_file", {});
    if (v2) Add(text, "kernel", usage.kernel);
  } else {
    return kNoSuchFile;
  }
  return absl::OkStatus();
}

absl::Status DescribedNode::ReadCgroup(const std::string& cgroup, const std::string& file,
                                       std::string& text) {
  return Describe(cgroup, file, text);
}

absl::Status DescribedNode::Read(const std::string& path, std::string& text) const {
  if (absl::string_view rest = path; absl::ConsumePrefix(&rest, mounts_.memory)) {
    const size_t slash = rest.rfind('/');
    return Describe(rest.substr(0, slash), rest.substr(slash + 1), text);
  }
  text.clear();
  if (path == "/proc/meminfo") {
    // The system holds this much of a node whose pods have no limit, on top of their capacity.
    const Bytes system = MiB(8), kernel_cache = MiB(4);
    const Usage sum = Sum();
    const Bytes available = std::max(KiB(4), total_ - sum.held());
    Add(text, "MemTotal:", total_ + system + kernel_cache);
    Add(text, "MemFree:", std::max(Bytes(), available - sum.cache));
    Add(text, "MemAvailable:", available);
    if (mounts_.v2) return absl::OkStatus();
    Add(text, "Active:", sum.anon + sum.shared);
    Add(text, "Inactive:", sum.cache);
    Add(text, "Unevictable:", sum.locked);
    Add(text, "SReclaimable:", kernel_cache);
  } else if (path == "/proc/vmstat") {
    text = "pgsteal_kswapd 0\n";
  } else if (path == "/proc/zoneinfo") {
    text = absl::StrCat("Node 0, zone Normal\npages free 9\nlow 1\nhigh 1\nmanaged ",
                        total_.count() / 4096, "\nprotection: (0)\n");
  } else {
    return kNoSuchFile;
  }
  return absl::OkStatus();
}

}  // namespace spillway::scenes
