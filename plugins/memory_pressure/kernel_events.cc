#include "plugins/memory_pressure/kernel_events.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/eventfd.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstring>

namespace spillway::memory {
namespace {

// Writing a trigger into a capture's plain file would only damage it.
Fd OpenKernelFile(const std::string& path, int flags) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK));
  struct statfs info;
  if (!fd || fstatfs(fd.get(), &info) != 0) return {};
  return info.f_type == PROC_SUPER_MAGIC || info.f_type == CGROUP_SUPER_MAGIC ? std::move(fd)
                                                                              : Fd();
}

Fd PsiTrigger(const kernel::Source& source) {
  Fd fd = OpenKernelFile(source.Locate("/proc/pressure/memory"), O_RDWR);
  // Without CAP_SYS_RESOURCE the window must be a multiple of 2 s.
  for (const char* trigger : {"some 50000 500000", "some 50000 2000000"}) {
    if (fd && write(fd.get(), trigger, std::strlen(trigger) + 1) > 0) return fd;
  }
  return {};
}

Fd PressureLevelEvent(const kernel::Source& source, const std::string& cgroup) {
  if (source.mounts().v2 || cgroup.empty()) return {};
  const std::string folder = source.Locate(source.mounts().memory + cgroup);
  const Fd level = OpenKernelFile(folder + "/memory.pressure_level", O_RDONLY);
  Fd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!level || !event) return {};
  const absl::Status status = WriteExistingFile(
      folder + "/cgroup.event_control", absl::StrCat(event.get(), " ", level.get(), " medium"));
  return status.ok() ? std::move(event) : Fd();
}

}  // namespace

KernelEvents::KernelEvents(const kernel::Source& source, const std::string& pods_root)
    : pods_root_(pods_root),
      mode_(source.mounts().v2 ? "cgroup v2: polling" : "cgroup v1: polling") {
  Keep(PsiTrigger(source), POLLPRI, "PSI trigger");
  Keep(PressureLevelEvent(source, pods_root), POLLIN, "pressure_level events");
}

void KernelEvents::Keep(Fd fd, short events, const char* name) {
  if (!fd) return;
  descriptors_.push_back({fd.get(), events, 0});
  owned_.push_back(std::move(fd));
  absl::StrAppend(&mode_, ", ", name);
}

}  // namespace spillway::memory
