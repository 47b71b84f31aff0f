#include "agent/ipgc/pod_cgroups.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "sdk/file.h"
#include "sdk/status_macros.h"

namespace spillway::ipgc {
namespace {

// Room for a --cgroup-root above kubepods.
constexpr int kMaxRootDepth = 3;

struct Found {
  bool kubepods = false;
  std::set<std::string> uids;
};

// From "podUID" or "kubepods-burstable-podUID.slice"; empty for any other name.
std::string UidIn(absl::string_view name) {
  if (absl::ConsumeSuffix(&name, ".slice")) name.remove_prefix(name.rfind('-') + 1);
  return absl::ConsumePrefix(&name, "pod") ? absl::StrReplaceAll(name, {{"_", "-"}}) : "";
}

absl::Status Walk(const std::string& directory, bool inside, int depth, Found& found) {
  const absl::StatusOr<std::vector<std::string>> names = ListDirectory(directory);
  if (absl::IsNotFound(names.status())) return absl::OkStatus();  // removed just now
  SPILLWAY_RETURN_IF_ERROR(names.status());
  for (const std::string& name : *names) {
    const std::string path = directory + "/" + name;
    if (std::string uid = UidIn(name); inside && !uid.empty()) {
      found.uids.insert(std::move(uid));
    } else if (!IsDirectory(path)) {
      continue;
    } else if (inside || absl::StrContains(name, "kubepods")) {
      found.kubepods = true;
      SPILLWAY_RETURN_IF_ERROR(Walk(path, true, depth, found));
    } else if (depth > 0) {
      SPILLWAY_RETURN_IF_ERROR(Walk(path, false, depth - 1, found));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::set<std::string>> ListPodCgroups(const std::string& mount) {
  const std::string root = IsDirectory(mount + "/memory") ? mount + "/memory" : mount;
  for (int depth = 0; depth <= kMaxRootDepth; ++depth) {
    Found found;
    SPILLWAY_RETURN_IF_ERROR(Walk(root, false, depth, found));
    if (found.kubepods) return std::move(found.uids);
  }
  return absl::NotFoundError("no kubepods cgroup beneath " + root +
                             "; mount the node's tree there");
}

}  // namespace spillway::ipgc
