// The last config that loaded, kept on disk so that a restart during a bad edit changes nothing.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "agent/config/loader.h"

namespace spillway::config {

// The files as written are kept, not the effective config, so that a later release fills in its own
// defaults and a relabelled node still finds its entry.
struct LastGood {
  friend bool operator==(const LastGood&, const LastGood&) = default;

  Sources sources;
  std::optional<Labels> labels;
};

absl::Status SaveLastGood(const std::string& state_dir, const LastGood& config);

// NotFound if nothing was saved.
absl::StatusOr<LastGood> ReadLastGood(const std::string& state_dir);

}  // namespace spillway::config
