// The node's pods in standalone mode.
#pragma once

#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <functional>
#include <string>
#include <vector>

#include "agent/module/pod_source.h"
#include "sdk/loop.h"

namespace spillway::node {

// Follows a folder of manifests. While any is bad, the pods stay as they were.
class ManifestPods final : public module::PodSource {
 public:
  explicit ManifestPods(std::string path) : path_(std::move(path)) {}

  // Fails if a manifest is bad now.
  absl::Status Start();
  void Stop() { loop_.Stop(); }
  absl::Status error() const;

  std::vector<PodPtr> List() const override;
  bool Synced() const override;
  void Subscribe(std::function<void()> changed) override;

 private:
  void Apply(const absl::StatusOr<std::vector<PodPtr>>& pods);

  const std::string path_;
  std::vector<std::function<void()>> subscribers_;
  // The loop's own: what the files looked like at its last two turns, and when they were applied.
  std::string last_stamp_;
  std::string applied_stamp_;
  mutable absl::Mutex mutex_;
  std::vector<PodPtr> pods_ ABSL_GUARDED_BY(mutex_);
  bool synced_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status error_ ABSL_GUARDED_BY(mutex_);
  Loop loop_;
};

}  // namespace spillway::node
