// Evicts a pod that uses more memory than its annotation example.com/soft-limit allows. Set a
// little under the pod's real limit, it turns an OOM kill into an eviction with grace, within its
// budget.
#pragma once

#include <absl/strings/str_cat.h>

#include "sdk/kernel/pod_cgroups.h"
#include "sdk/kernel/reader.h"
#include "sdk/plugin.h"

class SoftLimit : public spillway::sdk::Plugin {
 public:
  explicit SoftLimit(spillway::kernel::Source& kernel) : kernel_(kernel) {}

  absl::StatusOr<spillway::sdk::Evictions> GetEvictPods(const spillway::sdk::Pods& pods) override {
    using namespace spillway;
    if (root_.empty()) root_ = kernel::FindPodsRoot(kernel_, kernel_.Walk(3), pods);
    sdk::Evictions evictions;
    for (const PodPtr& pod : pods) {
      const std::string* annotation = FindAnnotation(*pod, "example.com/soft-limit");
      if (!annotation) continue;
      const std::string cgroup = kernel::FindPodCgroup(kernel_, root_, *pod);
      if (cgroup.empty()) continue;
      const auto limit = ParseBytes(*annotation);
      const auto memory = kernel::Reader(kernel_).Memory(cgroup);
      // What cannot be read is no reason to evict.
      if (!limit.ok() || !memory.ok() || memory->usage <= *limit) continue;
      evictions.pods.push_back(
          {.uid = Uid(*pod),
           .reason = absl::StrCat("It uses ", FormatBytes(memory->usage),
                                  ", over its soft limit of ", FormatBytes(*limit), "."),
           .force = true});
    }
    return evictions;
  }

 private:
  spillway::kernel::Source& kernel_;
  std::string root_;
};
