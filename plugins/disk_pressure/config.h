// The keys under eviction.disk.
#pragma once

#include <string>

#include "sdk/fields.h"

namespace spillway::disk {

struct DiskConfig {
  int min_free_percent = 10;
  int min_free_inodes_percent = 5;
  Bytes pod_most;
  absl::Duration grace = absl::Seconds(1);
  std::string kubelet_dir = "/var/lib/kubelet";
  std::string runtime_dir = "/var/lib/containerd";
  std::string log_dir = "/var/log/pods";

  void Describe(Fields& fields) {
    fields.Int("minFreePercent", &min_free_percent,
               "Under this share of free space, the pod that is filling a filesystem goes.", 0, 99);
    fields.Int("minFreeInodesPercent", &min_free_inodes_percent, "The same, for inodes.", 0, 99);
    fields.Duration("grace", &grace, "Its termination grace.", absl::Seconds(1));
    fields.Memory("podMost", &pod_most,
                  "A pod over 10 minutes old that holds more than this and its request leaves by "
                  "drain, however much is free. 0 means no limit.");
    fields.String("kubeletDir", &kubelet_dir, "kubelet's root, whose pods/ holds the emptyDirs.");
    fields.String("runtimeDir", &runtime_dir, "Where containers' writable layers are.");
    fields.String("logDir", &log_dir, "Where their logs are.");
  }
};

}  // namespace spillway::disk
