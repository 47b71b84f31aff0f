// The `balancers` section.
#pragma once

#include <absl/time/time.h>

#include <string>
#include <vector>

#include "sdk/fields.h"

namespace spillway::balancer {

struct HaproxyConfig {
  friend bool operator==(const HaproxyConfig&, const HaproxyConfig&) = default;
  void Describe(Fields& fields);

  std::vector<std::string> addresses;  // None: off.
  std::vector<std::string> grants;
  std::string server_prefix = "spillway-";
  absl::Duration check_interval = absl::Seconds(1);
  int rise = 2;
  int fall = 3;
};

struct GceConfig {
  friend bool operator==(const GceConfig&, const GceConfig&) = default;
  void Describe(Fields& fields);

  std::string project;  // Empty: off.
  std::string endpoint = "https://compute.googleapis.com/compute/v1";
  std::string token_url;
  std::string token_file;
  absl::Duration quota_delay = absl::Seconds(100);
};

struct BalancersConfig {
  friend bool operator==(const BalancersConfig&, const BalancersConfig&) = default;
  void Describe(Fields& fields);

  absl::Duration poll_interval = absl::Seconds(1);
  absl::Duration request_timeout = absl::Seconds(5);
  HaproxyConfig haproxy;
  GceConfig gce;
};

}  // namespace spillway::balancer
