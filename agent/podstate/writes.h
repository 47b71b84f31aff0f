// Addressing a pod, and writing to it safely.
#pragma once

#include <string>

#include "agent/kube/client.h"
#include "agent/kube/events.h"
#include "sdk/pod.h"

namespace spillway::podstate {

std::string PathOf(const Pod& pod, absl::string_view subresource = {});
kube::ObjectRef RefOf(const Pod& pod);

// A patch that holds only the pod's UID and resourceVersion, and so is conditional on both.
kube::Json ConditionalPatch(const Pod& pod);

// A strategic merge patch of `metadata`, on that condition. The reply holds the new pod, for
// kube::Decode<Pod>.
kube::Response PatchMetadata(kube::Client& client, const Pod& pod, const kube::Json& metadata);

// The outcome of such a write, for a worker that a pod watch drives. A conflict or a missing pod
// is OK: the watch is about to bring the newer state, and with it another turn.
absl::Status UnlessOutdated(const kube::Response& response);

}  // namespace spillway::podstate
