// A small HTTP/1.1 server, plain or TLS, on one thread.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace spillway {

struct HttpRequest {
  std::string method;
  std::string path;
  // What follows the "?", not decoded.
  std::string query;
  // Names are in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
};

struct HttpResponse {
  int code = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  // Ends the connection afterwards, even if the client asked to keep it.
  bool close = false;
};

class HttpServer {
 public:
  // Sends the response. Call it once, at any time and from any thread; a request that waits ties
  // up no thread. It does nothing once the client or the server has gone.
  using Reply = std::function<void(HttpResponse)>;
  // Runs on the server's thread, so it must not block.
  using Handler = std::function<void(HttpRequest, Reply)>;

  struct Options {
    // HOST:PORT, where HOST is an address or empty for all. Port 0 picks a free one.
    std::string address;
    // A TLS server drops connections until SetCertificate has succeeded.
    bool tls = false;
    // A longer body gets 413.
    size_t max_body_bytes = 64 << 10;
    // Further connections are closed at once.
    size_t max_connections = 1024;
    // What all the requests that are still arriving may hold together, beyond 16 KiB each. The one
    // that goes over gets 503.
    size_t max_arriving_bytes = 64 << 20;
    // From one address; further ones get 429. Zero: no limit.
    int max_requests_per_second = 0;
  };

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Options& options, Handler handler);
  virtual ~HttpServer() = default;

  virtual int port() const = 0;
  // New connections get this PEM chain and key. Any thread may call it.
  virtual absl::Status SetCertificate(const std::string& chain, const std::string& key) = 0;
};

}  // namespace spillway
