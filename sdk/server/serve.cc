#include "sdk/server/serve.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "sdk/loop.h"
#include "sdk/rpc/unix_socket.h"
#include "sdk/server/services.h"
#include "sdk/status_macros.h"

namespace spillway::sdk {
namespace {

std::atomic<bool> terminated = false;

class Server final : public PluginServer {
 public:
  Server(std::string name, Plugin& plugin, const std::string& dir)
      : name_(std::move(name)), plugin_(plugin), socket_(absl::StrCat(dir, "/", name_, ".sock")) {
    plugin_.SetWaker(wakeups_.get());
  }

  ~Server() override {
    loop_.Stop();
    plugin_.SetWaker(nullptr);
  }

  absl::Status Start() {
    SPILLWAY_RETURN_IF_ERROR(Listen());
    loop_.Start("plugin-socket", [this] {
      if (!server_ || !server_->SocketExists()) Listen().IgnoreError();
      return absl::Seconds(1);
    });
    return absl::OkStatus();
  }

 private:
  absl::Status Listen() {
    server_.reset();
    services_ = MakeServices(name_, plugin_, *wakeups_);
    std::vector<grpc::Service*> services;
    for (const auto& service : services_) services.push_back(service.get());
    SPILLWAY_ASSIGN_OR_RETURN(server_, rpc::UnixServer::Start(socket_, services));
    return absl::OkStatus();
  }

  const std::string name_;
  Plugin& plugin_;
  const std::string socket_;
  const std::unique_ptr<WakeupSignal> wakeups_ = WakeupSignal::Create();
  std::vector<std::shared_ptr<grpc::Service>> services_;
  std::unique_ptr<rpc::UnixServer> server_;
  Loop loop_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PluginServer>> PluginServer::Start(const std::string& name,
                                                                  Plugin& plugin,
                                                                  const std::string& dir) {
  auto server = std::make_unique<Server>(name, plugin, dir);
  SPILLWAY_RETURN_IF_ERROR(server->Start());
  return server;
}

int Serve(const std::string& name, Plugin& plugin, int argc, char** argv) {
  const char* from_environment = std::getenv("SPILLWAY_PLUGIN_DIR");
  std::string dir = from_environment ? from_environment : kDefaultPluginDir;
  for (int i = 1; i < argc; ++i) {
    absl::string_view argument = argv[i];
    if (argument == "--dir" && i + 1 < argc) {
      dir = argv[++i];
    } else if (absl::ConsumePrefix(&argument, "--dir=")) {
      dir = std::string(argument);
    } else {
      std::fprintf(stderr,
                   "usage: %s [--dir DIR]\nServes the eviction plugin %s on DIR/%s.sock (%s).\n",
                   argv[0], name.c_str(), name.c_str(), kDefaultPluginDir);
      return argument == "--help" || argument == "-h" ? 0 : 2;
    }
  }
  // A handler, not a mask: the plugin may have started threads already.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { terminated = true; });
  const auto server = PluginServer::Start(name, plugin, dir);
  if (!server.ok()) {
    std::fprintf(stderr, "%s: %s\n", name.c_str(), std::string(server.status().message()).c_str());
    return 1;
  }
  std::fprintf(stderr, "%s: serving on %s/%s.sock\n", name.c_str(), dir.c_str(), name.c_str());
  while (!terminated) absl::SleepFor(absl::Milliseconds(100));
  return 0;
}

}  // namespace spillway::sdk
