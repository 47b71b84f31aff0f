// Turns HTTP requests into admissions, and answers back into AdmissionReviews.
#pragma once

#include <absl/synchronization/mutex.h>

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "agent/base/http_server.h"
#include "agent/module/cluster_half.h"

namespace spillway::cluster {

// The API server takes objects of up to 3 MiB, and a review may hold two.
inline constexpr size_t kMaxReviewBytes = 7 << 20;

// Only those who can read the webhook configurations or the Secret know the token.
inline constexpr char kSecretPathPrefix[] = "/private/";
inline std::string SecretPath(const std::string& token, const std::string& name) {
  return kSecretPathPrefix + token + "/" + name;
}

// Thread-safe. It must outlive every answer.
class WebhookRouter {
 public:
  // The reviews that await an answer may take about `max_open_bytes` of memory; one more gets 503.
  explicit WebhookRouter(Metrics& metrics, size_t max_open_bytes = 512 << 20)
      : metrics_(metrics), max_open_bytes_(max_open_bytes) {}

  // `key` is a path, or a name that is served only at SecretPath.
  void Add(const std::string& key, module::Webhook webhook);
  void SetToken(std::string token);
  void Handle(const HttpRequest& request, const HttpServer::Reply& reply);
  // Waits, for at most `limit`, until no review has been open for `quiet`. From now on each
  // answer closes its connection, so that the API server turns to another replica.
  void AwaitQuiet(absl::Duration quiet, absl::Duration limit);

 private:
  // The webhook is null if there is none.
  std::pair<std::string, module::Webhook> Find(const std::string& path);
  // False if there is no room for the review.
  bool Open(size_t bytes);

  Metrics& metrics_;
  const size_t max_open_bytes_;
  std::atomic<bool> closing_ = false;
  absl::Mutex mutex_;
  std::map<std::string, module::Webhook> webhooks_ ABSL_GUARDED_BY(mutex_);
  std::string token_ ABSL_GUARDED_BY(mutex_);
  size_t open_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_answer_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

// The pod CREATE webhook, which appends the gates that `halves` ask for.
module::Webhook GateInjector(std::vector<const module::ClusterHalf*> halves);

}  // namespace spillway::cluster
