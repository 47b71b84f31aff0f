// The cluster component caches every pod, so it keeps only what its rules read.
#pragma once

#include "sdk/pod.h"

namespace spillway::cluster {

// A pod that a RollingSet updates keeps every field of proto/k8s. The others lose their resources,
// images and container IDs too.
void TrimForCache(Pod& pod);

}  // namespace spillway::cluster
