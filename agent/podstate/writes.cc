#include "agent/podstate/writes.h"

#include <nlohmann/json.hpp>

namespace spillway::podstate {

std::string PathOf(const Pod& pod, absl::string_view subresource) {
  return kube::kPods.Path(pod.metadata().namespace_(), pod.metadata().name(), subresource);
}

kube::ObjectRef RefOf(const Pod& pod) {
  return {"v1", "Pod", pod.metadata().namespace_(), pod.metadata().name(), Uid(pod)};
}

kube::Json ConditionalPatch(const Pod& pod) {
  return {{"metadata", {{"uid", Uid(pod)}, {"resourceVersion", pod.metadata().resourceversion()}}}};
}

kube::Response PatchMetadata(kube::Client& client, const Pod& pod, const kube::Json& metadata) {
  kube::Json patch = ConditionalPatch(pod);
  patch["metadata"].update(metadata);
  return client.Patch(PathOf(pod), kube::kStrategicPatch, patch, kube::kProtobuf);
}

absl::Status UnlessOutdated(const kube::Response& response) {
  return response.code == 409 || response.Gone() ? absl::OkStatus() : response.status();
}

}  // namespace spillway::podstate
