// Vets the node's pods and finds their cgroups, ahead of any emergency and off the guard's thread.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include <memory>
#include <string>
#include <vector>

#include "agent/eviction/config.h"
#include "sdk/builtin.h"

namespace spillway::eviction {

enum class CgroupNaming {
  // By UID, as kubelet lays them out.
  kKubelet,
  // By each pod's annotation. A pod is then active while its cgroup has processes.
  kAnnotation,
  // For a capture, which may have come from either.
  kEither,
};

struct Census {
  std::shared_ptr<const sdk::Roster> roster = std::make_shared<sdk::Roster>();
  // Every pod that the source lists, ended ones too, by UID.
  absl::flat_hash_map<std::string, PodPtr> listed;
  std::vector<std::string> problems;
};

class CensusTaker {
 public:
  CensusTaker(kernel::Source& source, CgroupNaming naming, std::string self_uid)
      : source_(source), naming_(naming), self_uid_(std::move(self_uid)) {}

  // The roster is the same object as last time if nothing in it has changed.
  Census Take(const std::vector<PodPtr>& pods, bool synced, const EvictionConfig& config,
              absl::Time now);

 private:
  std::string FindRoot(const std::vector<PodPtr>& pods, const EvictionConfig& config,
                       Census& census);
  void Locate(const std::string& root, sdk::KnownPod& known, Census& census);

  kernel::Source& source_;
  const CgroupNaming naming_;
  const std::string self_uid_;
  std::shared_ptr<const sdk::Roster> last_ = std::make_shared<sdk::Roster>();
  // The top of the tree.
  std::vector<std::string> cgroups_;
  absl::Time walked_at_ = absl::InfinitePast();
};

}  // namespace spillway::eviction
