// Leaking pods on the lab's first node, watched from the kernel's side.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sdk/file.h"
#include "sdk/kernel/reader.h"
#include "test/e2e/support/cluster.h"

namespace spillway::e2e {

inline constexpr int kFlatOut = 100'000;

// The headroom of the pods' root cgroup.
Bytes PodsHeadroom();

// Tells whether the kernel has had to act on this node's pods. The machine's own count of OOM kills
// would take in other labs.
class PodsOomCounter {
 public:
  PodsOomCounter();
  // How often they have run out of memory since this was made.
  int64_t Count();

 private:
  Fd event_;
  int64_t count_ = 0;
};

// A running pod's container.
class Container {
 public:
  explicit Container(PodPtr pod);

  const PodPtr& pod() const { return pod_; }
  int pid() const { return pid_; }
  void Signal(int signal) const;
  // True once it has exited, by which time its memory is back.
  bool AwaitExit(absl::Duration limit) const;

 private:
  PodPtr pod_;
  int pid_ = 0;
  Fd pidfd_;
};

// Starts a hog that leaves this much headroom.
absl::StatusOr<Container> StartHogLeaving(Bytes headroom, Hog hog);

// Deletes the namespace's pods, and waits until their cgroups have gone.
absl::Status RemovePods(const std::string& ns, const std::string& selector = "");

// Runs `spillway ARGUMENTS... -o json` on the first node's admin socket.
kube::Json AskAgent(std::vector<std::string> arguments);

// The agent's decisions, oldest first: all of them, or those on one pod.
std::vector<kube::Json> Decisions(const std::string& pod = "");

// Replaces the first node's host config, and waits until the agent has taken it up.
absl::Status SetHostConfig(const std::string& yaml);

}  // namespace spillway::e2e
