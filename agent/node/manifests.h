// Pods from files, for standalone mode, replay and capture.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "sdk/pod.h"

namespace spillway::node {

// `path` itself, or if it is a folder its *.yaml, *.yml and *.json files.
absl::StatusOr<std::vector<std::string>> ManifestFiles(const std::string& path);

// Reads the Pods and Lists in those files. A pod with no namespace is in "default", and one with no
// UID gets one from its name. An error names the file and the key.
absl::StatusOr<std::vector<PodPtr>> ReadPods(const std::string& path);

// The same, and each pod must name a cgroup that overlaps no other's.
absl::StatusOr<std::vector<PodPtr>> ReadStandalonePods(const std::string& path);

}  // namespace spillway::node
