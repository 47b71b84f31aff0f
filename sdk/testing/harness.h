// Runs a plugin against a capture, with the agent's own offers and checks, and evicts nothing:
//
//   auto harness = Harness::Open("captures/pods.json", {"captures/v2-cgroupfs-anon-pressure"});
//   MyPlugin plugin((*harness)->kernel());
//   const absl::StatusOr<Answer> answer = (*harness)->Run(plugin);
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "sdk/kernel/snapshots.h"
#include "sdk/kernel/source.h"
#include "sdk/round.h"

namespace spillway::sdk {

class Harness {
 public:
  // The arguments are those of `spillway replay`, but the pods must be JSON.
  static absl::StatusOr<std::unique_ptr<Harness>> Open(const std::string& pods_json,
                                                       const std::vector<std::string>& snapshots);

  // Give the plugin this in place of kernel::OpenLive(). It shows each snapshot in turn.
  kernel::Source& kernel() { return capture_; }
  // Edit these to suit the test. Null if there is no such pod.
  Pod* FindPod(const std::string& name);
  std::vector<Pod>& pods() { return pods_; }

  // One round a snapshot; returns the last round's answer. It fails if a call does, or if the
  // plugin names a pod that it was not offered.
  absl::StatusOr<Answer> Run(Plugin& plugin);

 private:
  kernel::Capture capture_;
  std::vector<kernel::Snapshot> snapshots_;
  std::vector<Pod> pods_;
};

}  // namespace spillway::sdk
