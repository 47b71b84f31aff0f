// Asks the kernel to say when it is reclaiming hard. Such events come late, or with no pressure at
// all, so they only ever bring the next poll forward.
#pragma once

#include <poll.h>

#include <string>
#include <vector>

#include "sdk/file.h"
#include "sdk/kernel/source.h"

namespace spillway::memory {

class KernelEvents {
 public:
  // Takes whichever kinds this kernel offers, which may be none.
  KernelEvents(const kernel::Source& source, const std::string& pods_root);

  const std::string& pods_root() const { return pods_root_; }
  const std::vector<pollfd>& descriptors() const { return descriptors_; }
  // Such as "cgroup v2: polling, PSI trigger".
  const std::string& mode() const { return mode_; }

 private:
  void Keep(Fd fd, short events, const char* name);

  std::string pods_root_;
  std::string mode_;
  std::vector<Fd> owned_;
  std::vector<pollfd> descriptors_;
};

}  // namespace spillway::memory
