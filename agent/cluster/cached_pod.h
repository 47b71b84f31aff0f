// The cluster component caches every pod, so it keeps only what its rules read.
#pragma once

#include "sdk/pod.h"

namespace spillway::cluster {

// A pod that a RollingSet updates keeps every field of proto/k8s. The others lose their resources,
// images, annotations that are not ours, the conditions of a start that is over, and all of a
// container's status but its state.
void TrimForCache(Pod& pod);

}  // namespace spillway::cluster
