// The `ipgc` section.
#pragma once

#include <absl/time/time.h>

#include <string>
#include <vector>

#include "sdk/fields.h"

namespace spillway::ipgc {

struct BrakeConfig {
  void Describe(Fields& fields);

  int owners = 512;
  int percent = 50;
};

struct HostLocalConfig {
  friend bool operator==(const HostLocalConfig&, const HostLocalConfig&) = default;
  void Describe(Fields& fields);

  std::vector<std::string> networks;
  absl::Duration min_age = absl::Minutes(5);
  std::string data_dir = "/var/lib/cni/networks";
};

struct SpiderpoolConfig {
  void Describe(Fields& fields);

  std::vector<std::string> pools;
  bool stateful_sets = true;
  bool kubevirt = true;
};

struct Config {
  void Describe(Fields& fields);

  bool names_something() const { return !host_local.networks.empty() || !spiderpool.pools.empty(); }

  bool enabled = true;
  bool dry_run = false;
  absl::Duration scan_interval = absl::Seconds(60);
  absl::Duration scan_gap = absl::Seconds(1);
  absl::Duration trace_interval = absl::Seconds(1);
  absl::Duration extra_grace;
  absl::Duration deleted_node_after = absl::Minutes(5);
  bool terminating_pods = true;
  int max_traces = 100'000;
  int workers = 3;
  int queue_size = 5000;
  absl::Duration queue_timeout = absl::Seconds(3);
  BrakeConfig brake;
  HostLocalConfig host_local;
  SpiderpoolConfig spiderpool;
};

}  // namespace spillway::ipgc
