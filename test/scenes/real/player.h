// Plays a scene with real processes in real cgroups.
#pragma once

#include <absl/status/statusor.h>

#include "test/scenes/scene.h"

namespace spillway::scenes {

enum class Contender { kKernel, kSpillway, kEarlyoom };

struct Stage {
  // The scene has the whole machine, whose headroom must be its size. Only in a guest.
  bool whole_machine = false;
  // For sparse files: not a tmpfs.
  std::string folder;
};

// Spillway runs standalone at its default config, and earlyoom at its own defaults. `story` gets
// the agent's decisions and warnings. Any thread may call it.
absl::StatusOr<std::vector<Fate>> PlayReal(const Scene& scene, Contender contender,
                                           const Stage& stage, std::string& story);

}  // namespace spillway::scenes
