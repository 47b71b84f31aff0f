// gRPC over unix sockets.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace grpc {
class Channel;
class ClientContext;
class Server;
class Service;
class Status;
}  // namespace grpc

namespace spillway::rpc {

// The largest message that we accept, as a client or as a server.
inline constexpr int kMaxMessageBytes = 16 << 20;

// Serves on a socket that only its owner may open, with reflection and the standard health service.
// The destructor cancels the calls under way and removes the socket.
class UnixServer {
 public:
  // Creates the folder, and replaces a dead socket but never a live one or another kind of file.
  // The services must outlive the server.
  static absl::StatusOr<std::unique_ptr<UnixServer>> Start(
      const std::string& path, const std::vector<grpc::Service*>& services);
  ~UnixServer();

  // False once the socket has been removed or replaced.
  bool SocketExists() const;

 private:
  UnixServer();

  std::string path_;
  uint64_t inode_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

// Connects on first use. No two channels share a connection.
std::shared_ptr<grpc::Channel> Dial(const std::string& path);

// The context for one call, with its deadline.
std::unique_ptr<grpc::ClientContext> Deadline(absl::Duration timeout);

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace spillway::rpc
