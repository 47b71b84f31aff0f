#include "test/machine/machine.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <filesystem>

namespace spillway::test {
namespace {

std::string Kb(absl::string_view key, Bytes bytes) {
  return absl::StrCat(key, ":   ", bytes.count() / 1024, " kB\n");
}

std::string Line(absl::string_view key, int64_t value) {
  return absl::StrCat(key, " ", value, "\n");
}

std::string Psi(double percent) {
  return absl::StrFormat(
      "some avg10=%.2f avg60=0.00 avg300=0.00 total=1\nfull avg10=%.2f avg60=0.00 avg300=0.00 "
      "total=1\n",
      percent, percent);
}

}  // namespace

Pod MakePod(const PodState& state) {
  Pod pod;
  auto& metadata = *pod.mutable_metadata();
  metadata.set_namespace_("default");
  metadata.set_name(state.name);
  metadata.set_uid("uid-" + state.name);
  metadata.mutable_creationtimestamp()->set_seconds(1);
  metadata.mutable_annotations()->insert(state.annotations.begin(), state.annotations.end());
  metadata.mutable_labels()->insert(state.labels.begin(), state.labels.end());
  if (state.reclaimed)
    (*metadata.mutable_annotations())["katalyst.kubewharf.io/qos_level"] = "reclaimed_cores";
  if (state.terminating_grace) {
    metadata.mutable_deletiontimestamp()->set_seconds(2);
    metadata.set_deletiongraceperiodseconds(*state.terminating_grace);
  }
  if (!state.owner.empty()) {
    auto& owner = *metadata.add_ownerreferences();
    owner.set_kind(state.owner);
    owner.set_name(state.workload.empty() ? state.name + "-owner" : state.workload);
    owner.set_controller(true);
  }
  pod.mutable_spec()->set_nodename("node1");
  pod.mutable_spec()->set_priority(state.priority);
  auto& requests = *pod.mutable_spec()->add_containers()->mutable_resources()->mutable_requests();
  requests["memory"].set_string(FormatBytesExactly(state.request));
  for (const auto& [resource, amount] : state.requests) requests[resource].set_string(amount);
  if (state.container_without_request) pod.mutable_spec()->add_containers()->set_name("other");
  pod.mutable_status()->set_phase("Running");
  auto& status = *pod.mutable_status()->add_containerstatuses();
  status.set_containerid("containerd://id" + state.name);
  if (state.shown_running) status.mutable_state()->mutable_running();
  return pod;
}

PodState& Machine::operator[](const std::string& name) {
  const auto found = absl::c_find_if(pods, [&](const PodState& pod) { return pod.name == name; });
  if (found == pods.end()) throw std::out_of_range("no pod " + name);
  return *found;
}

bool Machine::Has(const std::string& name) const {
  return absl::c_any_of(pods, [&](const PodState& pod) { return pod.name == name; });
}

void Machine::Remove(const std::string& name) {
  const std::string folder = MemoryMount() + CgroupOf(name);
  std::filesystem::remove_all(root() + folder);
  std::erase_if(written_, [&](const auto& file) { return file.first.starts_with(folder + "/"); });
  pods.erase(absl::c_find_if(pods, [&](const PodState& pod) { return pod.name == name; }));
}

Bytes Machine::Available() const {
  Bytes left = total - huge - service - zfs_arc - per_cpu;
  for (const PodState& pod : pods) left -= pod.anon + pod.shmem + pod.kernel;
  return std::max(left, KiB(4));
}

std::string Machine::CgroupOf(const std::string& name) const {
  if (!systemd) return "/kubepods/burstable/poduid-" + name;
  return absl::StrCat("/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poduid_",
                      absl::StrReplaceAll(name, {{"-", "_"}}), ".slice");
}

void Machine::Put(const std::string& path, const std::string& text) {
  if (damaged_.contains(path) || std::exchange(written_[path], text) == text) return;
  dir_.Write(path.substr(1), text);
}

void Machine::Damage(const std::string& path, const std::optional<std::string>& text) {
  damaged_[path] = true;
  written_[path] = "";
  text ? void(dir_.Write(path.substr(1), *text)) : void(std::filesystem::remove(root() + path));
}

void Machine::PutCgroup(const std::string& cgroup, const PodState& state, bool leaf) {
  const std::string folder = MemoryMount() + cgroup;
  const std::string prefix = v2 ? "" : "total_";
  const Bytes kernel = state.kernel + state.kernel_cache;
  Put(folder + (v2 ? "/memory.current" : "/memory.usage_in_bytes"),
      absl::StrCat((state.anon + state.cache + state.shmem + kernel).count(), "\n"));
  if (!v2) Put(folder + "/memory.kmem.usage_in_bytes", absl::StrCat(kernel.count(), "\n"));
  if (v2) Put(folder + "/memory.min", absl::StrCat(state.memory_min.count(), "\n"));
  if (swap > Bytes() && v2) {
    Put(folder + "/memory.swap.max", state.may_swap ? "max\n" : "0\n");
    Put(folder + "/memory.swap.current", absl::StrCat(state.swapped.count(), "\n"));
  } else if (swap > Bytes()) {
    Put(folder + "/memory.swappiness", state.may_swap ? "60\n" : "0\n");
  }
  Put(folder + (v2 ? "/memory.max" : "/memory.limit_in_bytes"),
      state.limit ? absl::StrCat(state.limit->count(), "\n")
      : v2        ? "max\n"
                  : "9223372036854771712\n");
  if (late_statistics && !leaf) return;
  Put(folder + "/memory.stat",
      absl::StrCat(
          v2 ? "" : "inactive_file 0\nactive_file 0\n",
          Line(v2 ? "anon" : "total_rss", state.anon.count()),
          Line(v2 ? "file" : "total_cache", (state.cache + state.shmem).count()),
          Line(prefix + "shmem", state.shmem.count()), Line(prefix + "swap", state.swapped.count()),
          v2 ? Line("kernel", kernel.count()) + Line("slab_reclaimable", state.kernel_cache.count())
             : "",
          Line(prefix + "inactive_anon", (state.anon + state.shmem).count()),
          Line(prefix + "workingset_refault_file", state.refaults),
          Line(prefix + "inactive_file", state.cache.count() / 4),
          Line(prefix + "active_file", state.cache.count() / 4 * 3)));
  if (state.stalled_percent > 0)
    Put(MemoryMount() + cgroup + "/memory.pressure", Psi(state.stalled_percent));
  if (numa.empty()) return;
  const int64_t amount = state.anon.count() / (v2 ? 1 : page.count());
  const int home = state.numa_node.value_or(0);
  Put(folder + "/memory.numa_stat",
      absl::StrCat(v2 ? "anon" : absl::StrCat("hierarchical_anon=", amount),
                   " N0=", home == 0 ? amount : 0, " N1=", home == 1 ? amount : 0, "\n"));
  Put(v2 ? folder + "/cpuset.mems.effective"
         : "/sys/fs/cgroup/cpuset" + cgroup + "/cpuset.effective_mems",
      state.numa_node ? absl::StrCat(*state.numa_node, "\n") : "0-1\n");
}

// Every node keeps 64 MiB in reserve.
void Machine::PutNuma() {
  const std::vector<NumaState> nodes =
      numa.empty() ? std::vector<NumaState>{{total, free.value_or(Available())}} : numa;
  std::string zones;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::string node = absl::StrCat("Node ", i, " ");
    Put(absl::StrCat("/sys/devices/system/node/node", i, "/meminfo"),
        absl::StrCat(Kb(node + "MemTotal", nodes[i].total), Kb(node + "MemFree", nodes[i].free),
                     Kb(node + "Active(file)", {}), Kb(node + "Inactive(file)", nodes[i].file)));
    const auto pages = [&](Bytes bytes) { return bytes.count() / page.count(); };
    absl::StrAppend(
        &zones, "Node ", i, ", zone   Normal\n", Line("  pages free", pages(nodes[i].free)),
        Line("        low", pages(MiB(48))), Line("        high", pages(MiB(64))),
        Line("        managed", pages(nodes[i].total)), "        protection: (0, 0)\n",
        Line("              count:", i == 0 ? pages(per_cpu) : 0), "              high:  9\n");
  }
  Put("/proc/zoneinfo", zones);
  Put("/sys/devices/system/node/has_memory", numa.empty() ? "0\n" : "0-1\n");
}

void Machine::Write() {
  Put("/proc/self/mountinfo",
      v2 ? "31 25 0:27 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
         : "30 29 0:26 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
           "31 29 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
           "32 29 0:28 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
  PodState all = {.limit = pods_limit, .may_swap = true};
  for (const PodState& pod : pods) {
    PutCgroup(CgroupOf(pod.name), pod, !containers);
    if (containers) PutCgroup(CgroupOf(pod.name) + "/id" + pod.name, pod, true);
    all.anon += pod.anon;
    all.cache += pod.cache;
    all.shmem += pod.shmem;
    all.refaults += pod.refaults;
    all.kernel += pod.kernel;
    all.kernel_cache += pod.kernel_cache;
    all.memory_min += pod.memory_min;
    all.swapped += pod.swapped;
  }
  const std::string pods_root = systemd ? "/kubepods.slice" : "/kubepods";
  PutCgroup(pods_root, all, false);
  if (all.memory_min > Bytes()) {
    const std::string first = CgroupOf(pods.front().name);
    Put(MemoryMount() + first.substr(0, first.rfind('/')) + "/memory.min", "max\n");
  }
  if (swap > Bytes()) {
    Put("/proc/sys/vm/swappiness", "60\n");
    Put("/proc/swaps", absl::StrCat("Filename Type Size Used Priority\n",
                                    swap_is_zram ? "/dev/zram0" : "/dev/sda2", " partition ",
                                    swap.count() / 1024, " ", all.swapped.count() / 1024, " -2\n"));
  }
  Put(MemoryMount() + pods_root + (v2 ? "/memory.events.local" : "/memory.failcnt"),
      absl::StrCat(v2 ? "max " : "", pods_limit_hits, "\n"));
  PutCgroup("/system.slice/service.service", {.anon = service}, true);
  Put("/proc/vmstat",
      absl::StrCat(Line("workingset_refault_file", all.refaults),
                   Line("pgsteal_kswapd", kswapd_pages), Line("allocstall_normal", direct_reclaims),
                   Line("oom_kill", oom_kills)));
  Put("/proc/pressure/memory", Psi(stalled_percent));
  Put("/proc/sys/vm/watermark_scale_factor", "10\n");
  if (zfs_arc > Bytes()) {
    Put("/proc/spl/kstat/zfs/arcstats",
        absl::StrCat("name type data\nc_min   4   ", MiB(512).count(), "\nsize   4   ",
                     zfs_arc.count(), "\n"));
  }
  PutNuma();
  const Bytes kernel_cache = all.kernel_cache + other_kernel_cache;
  const Bytes free_now =
      free.value_or(std::max(KiB(4), Available() - all.cache - kernel_cache - MiB(1)));
  Put("/proc/meminfo",
      absl::StrCat(
          Kb("MemTotal", total), Kb("MemFree", free_now), Kb("MemAvailable", Available()),
          Kb("SwapTotal", swap), Kb("SwapFree", swap - all.swapped),
          Kb("Active", all.anon + all.shmem + service),
          Kb("Inactive", std::max(Bytes(), Available() - free_now - kernel_cache - MiB(1))),
          Kb("Unevictable", {}), Kb("SReclaimable", kernel_cache), Kb("Hugetlb", huge)));
}

std::vector<PodPtr> Machine::Pods() const {
  std::vector<PodPtr> made;
  for (const PodState& pod : pods) made.push_back(std::make_shared<Pod>(MakePod(pod)));
  return made;
}

std::unique_ptr<kernel::Source> Machine::Open() const {
  auto capture = std::make_unique<kernel::Capture>();
  EXPECT_OK(capture->Open(root()));
  return capture;
}

}  // namespace spillway::test
