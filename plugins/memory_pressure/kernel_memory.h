// Tells the kernel memory that a pod holds from its dentry and inode cache, on cgroup v1. Pure.
//
// v1 gives one figure for both. But the node says how much kernel cache there is in all, and how
// much kernel memory is no cache. So a pod's gain is held memory as far as the first did not rise
// with it and the second did.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "plugins/memory_pressure/survey.h"

namespace spillway::memory {

struct KernelMemory {
  struct OfPod {
    Bytes all;
    Bytes held;
  };

  // Adds what each pod holds to its usage. `node` must be newer than the samples.
  void Apportion(Survey& survey, const kernel::Meminfo& node);

  absl::flat_hash_map<Key, OfPod> pods;
  // The node's kernel cache when last seen, and the least that its kernel has held.
  std::optional<Bytes> node_cache;
  Bytes least_held = kMaxPlausibleBytes;
};

}  // namespace spillway::memory
