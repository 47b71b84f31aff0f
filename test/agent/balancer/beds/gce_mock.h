// A server built from the published format of Compute Engine's listNetworkEndpoints, with a token
// URL beside it. It stands in for the live service, which no test reaches.
#pragma once

#include <absl/synchronization/mutex.h>

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/base/http_server.h"
#include "agent/kube/json.h"

namespace spillway::test {

// Thread-safe. It serves the project "p", two endpoints to a page.
class GceMock {
 public:
  struct Endpoint {
    std::string address;
    std::vector<std::string> healths;  // One for each backend service.
  };

  explicit GceMock(const std::string& host = "127.0.0.1");

  std::string endpoint() const { return url_ + "/compute/v1"; }
  std::string token_url() const { return url_ + "/token"; }

  // Endpoints have port 8080. A group that was never set is not found.
  void Set(const std::string& zone, const std::string& group, std::vector<Endpoint> endpoints);
  // Queues a reply for a coming list call. Code 0 lets that call through.
  void Inject(int code, const std::string& body = "");
  void RevokeToken();
  int lists() const;
  int tokens() const;

 private:
  HttpResponse Answer(const HttpRequest& request);

  mutable absl::Mutex mutex_;
  std::map<std::string, std::vector<Endpoint>> groups_ ABSL_GUARDED_BY(mutex_);  // By URL path.
  std::deque<HttpResponse> injected_ ABSL_GUARDED_BY(mutex_);
  int generation_ ABSL_GUARDED_BY(mutex_) = 0;
  int lists_ ABSL_GUARDED_BY(mutex_) = 0;
  int tokens_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unique_ptr<HttpServer> server_;
  std::string url_;
};

}  // namespace spillway::test
