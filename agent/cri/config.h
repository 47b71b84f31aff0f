#pragma once

#include <absl/time/time.h>

#include <string>

#include "sdk/fields.h"

namespace spillway::cri {

// The `cri` section, shared by every module that talks to the runtime.
struct Config {
  friend bool operator==(const Config&, const Config&) = default;
  void Describe(Fields& fields);

  // `endpoint` without its scheme.
  std::string SocketPath() const;

  std::string endpoint = "unix:///run/containerd/containerd.sock";
  absl::Duration timeout = absl::Seconds(2);
};

}  // namespace spillway::cri
