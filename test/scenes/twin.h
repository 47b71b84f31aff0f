// Plays a scene on a described node and a simulated clock, through the real memory plugin.
#pragma once

#include "test/scenes/scene.h"

namespace spillway::scenes {

// The seed also picks the cgroup version, whether the node or the pods' cgroup runs short, and how
// long Evictions and exits take. `story` gets a line for each victim.
std::vector<Fate> PlayTwin(const Scene& scene, bool with_spillway, std::string* story = nullptr);

}  // namespace spillway::scenes
