// Runs a plugin out of tree:
//
//   int main(int argc, char** argv) {
//     MyPlugin plugin;
//     return spillway::sdk::Serve("my-plugin", plugin, argc, argv);
//   }
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "sdk/plugin.h"

namespace spillway::sdk {

inline constexpr char kDefaultPluginDir[] = "/var/lib/spillway/plugins";

// Serves on DIR/NAME.sock until SIGINT or SIGTERM, and returns main's exit code. DIR comes from the
// argument `--dir DIR`, or $SPILLWAY_PLUGIN_DIR, or is the default.
int Serve(const std::string& name, Plugin& plugin, int argc, char** argv);

// The same, for a program with a main loop of its own. It serves until it is destroyed. The agent
// finds the socket whichever of the two starts first, and if the socket is removed it is made
// again.
class PluginServer {
 public:
  // The plugin must outlive the server, and must not be in Wake when the server is destroyed.
  static absl::StatusOr<std::unique_ptr<PluginServer>> Start(const std::string& name,
                                                             Plugin& plugin,
                                                             const std::string& dir);
  virtual ~PluginServer() = default;
};

}  // namespace spillway::sdk
