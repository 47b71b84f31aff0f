#include "agent/node/manifests.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <map>
#include <nlohmann/json.hpp>

#include "agent/config/documents.h"
#include "agent/config/yaml_tree.h"
#include "agent/kube/json.h"
#include "agent/kube/json_shape.h"
#include "sdk/file.h"
#include "sdk/kernel/pod_cgroups.h"
#include "sdk/pod_json.h"
#include "sdk/status_macros.h"

namespace spillway::node {
namespace {

constexpr size_t kLargestJsonList = 32 << 20;
// Two bytes of text can be a hundred in memory, so size alone bounds too little.
constexpr size_t kMostJsonValues = 2'000'000;
// For all files together.
constexpr size_t kMostPods = 10'000;
constexpr size_t kMostPodBytes = 256 << 20;

absl::Status PastLimit(const std::string& file, absl::string_view limit) {
  return absl::InvalidArgumentError(
      absl::StrCat(file, ": past the limit of ", limit,
                   "; give only one node's pods, as `kubectl get pods -A -o json --field-selector "
                   "spec.nodeName=NODE` does"));
}

struct FiledPod {
  std::string file;
  Pod pod;
};

absl::Status Bad(const FiledPod& filed, absl::string_view why) {
  return absl::InvalidArgumentError(
      absl::StrCat(filed.file, ": pod ", FullName(filed.pod), ": ", why));
}

// A request that is mistyped would leave its pod unprotected.
absl::Status CheckRequests(const FiledPod& filed) {
  for (const auto& container : filed.pod.spec().containers()) {
    const auto found = container.resources().requests().find("memory");
    if (found == container.resources().requests().end()) continue;
    // The API server writes 1.2Gi as 1288490188800m, which is no slip.
    const std::string& text = found->second.string();
    if (ParseQuantity(text).value_or(0) >= 4096) continue;
    if (const auto bytes = ParseBytes(text); !bytes.ok()) {
      return Bad(filed, absl::StrCat("resources.requests.memory: ", bytes.status().message()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckResourceKeys(const kube::Json& document, const std::string& file) {
  for (const kube::Json& container : kube::Items(document, "spec.containers")) {
    for (const char* key : {"resource", "requests", "request", "Resources"}) {
      if (!container.contains(key)) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          file, ": spec.containers[].", key, ": unknown key; write resources: {requests: {...}}"));
    }
    const kube::Json& resources = kube::At(container, "resources");
    if (!resources.is_object()) continue;
    for (const auto& item : resources.items()) {
      if (item.key() == "requests" || item.key() == "limits" || item.key() == "claims") continue;
      return absl::InvalidArgumentError(absl::StrCat(file, ": spec.containers[].resources.",
                                                     item.key(),
                                                     ": unknown key; write requests or limits"));
    }
  }
  return absl::OkStatus();
}

void ApplyDefaults(Pod& pod) {
  auto& metadata = *pod.mutable_metadata();
  if (metadata.namespace_().empty()) metadata.set_namespace_("default");
  if (metadata.uid().empty()) metadata.set_uid(metadata.namespace_() + "." + metadata.name());
  // As the API server does: a limit with no request is the request too.
  for (auto& container : *pod.mutable_spec()->mutable_containers()) {
    for (const auto& limit : container.resources().limits()) {
      container.mutable_resources()->mutable_requests()->insert(limit);
    }
  }
  if (!pod.spec().has_priority() && absl::StartsWith(pod.spec().priorityclassname(), "system-") &&
      absl::EndsWith(pod.spec().priorityclassname(), "-critical")) {
    pod.mutable_spec()->set_priority(2'000'000'000);
  }
}

// A List that kubectl or a capture wrote may be far over the limits that suit a file written by
// hand, and its pods' annotations may hold characters that JSON allows and YAML does not.
absl::StatusOr<std::vector<kube::Json>> ReadDocuments(const std::string& file) {
  auto documents = config::ReadDocuments(file);
  if (documents.ok()) return documents;
  const absl::StatusOr<std::string> read = ReadFile(file, kLargestJsonList);
  if (absl::IsOutOfRange(read.status())) {
    return PastLimit(file, absl::StrCat(kLargestJsonList >> 20, " MiB"));
  }
  if (!read.ok()) return documents;
  const std::string& text = *read;
  if (kube::MeasureJson(text).values > kMostJsonValues) {
    return PastLimit(file, absl::StrCat(kMostJsonValues, " values"));
  }
  kube::Json list = kube::ParseJson(text);
  const kube::Json& items = kube::Items(list, "items");
  const bool served = !items.empty() && !kube::Text(items[0], "metadata.resourceVersion").empty();
  if (!list.is_object() && text.size() > config::kMaxFileBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat(file, ": a file of over ", config::kMaxFileBytes >> 20,
                     " MiB must be one JSON object, and this is not; was it cut short?"));
  }
  if (!list.is_object() || (!served && text.size() <= (512 << 10))) return documents;
  std::vector<kube::Json> one;
  one.push_back(std::move(list));
  return one;
}

absl::StatusOr<std::vector<FiledPod>> ReadAll(const std::string& path, bool standalone) {
  SPILLWAY_ASSIGN_OR_RETURN(const std::vector<std::string> files, ManifestFiles(path));
  std::vector<FiledPod> all;
  std::map<std::string, std::string> file_by_uid;
  size_t bytes = 0;
  for (const std::string& file : files) {
    SPILLWAY_ASSIGN_OR_RETURN(const auto documents, ReadDocuments(file));
    for (const kube::Json& document : documents) {
      SPILLWAY_RETURN_IF_ERROR(CheckResourceKeys(document, file));
      if (all.size() + std::max<size_t>(kube::Items(document, "items").size(), 1) > kMostPods) {
        return PastLimit(file, absl::StrCat(kMostPods, " pods"));
      }
      auto pods = PodsFromJson(document);
      if (!pods.ok())
        return absl::InvalidArgumentError(absl::StrCat(file, ": ", pods.status().message()));
      for (Pod& pod : *pods) {
        if (pod.metadata().name().empty()) {
          return absl::InvalidArgumentError(file + ": metadata.name: every pod needs one");
        }
        ApplyDefaults(pod);
        // The first leaves out the text in maps, and the second what an empty message takes.
        bytes += std::max(pod.SpaceUsedLong(), pod.ByteSizeLong());
        if (bytes > kMostPodBytes) {
          return PastLimit(file, absl::StrCat(kMostPodBytes >> 20, " MiB of memory for all pods"));
        }
        const FiledPod& filed = all.emplace_back(FiledPod{file, std::move(pod)});
        // What an API server has accepted is a fact, slip or not.
        if (standalone || filed.pod.metadata().resourceversion().empty()) {
          SPILLWAY_RETURN_IF_ERROR(CheckRequests(filed));
        }
        const auto [first, fresh] = file_by_uid.emplace(Uid(filed.pod), file);
        if (!fresh) return Bad(filed, "its name or UID is already used in " + first->second);
      }
    }
  }
  absl::c_stable_sort(
      all, [](const auto& a, const auto& b) { return FullName(a.pod) < FullName(b.pod); });
  return all;
}

std::vector<PodPtr> Share(std::vector<FiledPod> all) {
  std::vector<PodPtr> pods;
  for (FiledPod& filed : all) pods.push_back(std::make_shared<Pod>(std::move(filed.pod)));
  return pods;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ManifestFiles(const std::string& path) {
  if (!IsDirectory(path)) return std::vector{path};
  SPILLWAY_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(path));
  std::vector<std::string> files;
  for (const std::string& name : names) {
    const auto ends = [&](const char* suffix) { return absl::EndsWithIgnoreCase(name, suffix); };
    if (name[0] != '.' && (ends(".yaml") || ends(".yml") || ends(".json"))) {
      files.push_back(absl::StrCat(path, "/", name));
    }
  }
  return files;
}

absl::StatusOr<std::vector<PodPtr>> ReadPods(const std::string& path) {
  SPILLWAY_ASSIGN_OR_RETURN(std::vector<FiledPod> all, ReadAll(path, /*standalone=*/false));
  return Share(std::move(all));
}

absl::StatusOr<std::vector<PodPtr>> ReadStandalonePods(const std::string& path) {
  SPILLWAY_ASSIGN_OR_RETURN(std::vector<FiledPod> all, ReadAll(path, /*standalone=*/true));
  const kernel::Mounts mounts =
      kernel::ParseMountinfo(ReadFile("/proc/self/mountinfo").value_or(""))
          .value_or(kernel::Mounts{});
  const std::string key = absl::StrCat("metadata.annotations[", kernel::kCgroupAnnotation, "]: ");
  std::map<std::string, std::string> owners;
  for (const FiledPod& filed : all) {
    const std::string* written = FindAnnotation(filed.pod, kernel::kCgroupAnnotation);
    if (!written)
      return Bad(filed, key + "missing; name its cgroup, such as /system.slice/web.service");
    const auto cgroup = kernel::NormalCgroup(mounts, *written);
    if (!cgroup.ok()) return Bad(filed, absl::StrCat(key, cgroup.status().message()));
    const std::string own = *cgroup + "/";
    for (const auto& [other, owner] : owners) {
      if (absl::StartsWith(own, other) || absl::StartsWith(other, own)) {
        return Bad(filed,
                   absl::StrCat(key, "overlaps the cgroup of ", owner, "; give each its own"));
      }
    }
    owners[own] = FullName(filed.pod);
  }
  return Share(std::move(all));
}

}  // namespace spillway::node
