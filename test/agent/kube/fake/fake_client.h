// Stand-ins for injecting faults. Behaviour against the real API server is tested in test/e2e.
#pragma once

#include <absl/synchronization/mutex.h>

#include <functional>
#include <string>
#include <vector>

#include "agent/kube/client.h"
#include "agent/kube/events.h"

namespace spillway::test {

// Answers each request with a function, which may run on several threads at once, and logs it.
class FakeClient final : public kube::Client {
 public:
  using Answer = std::function<kube::Response(const kube::Request&)>;

  explicit FakeClient(Answer answer = nullptr) : answer_(std::move(answer)) {}

  kube::Response Send(const kube::Request& request) override;
  // Those answered so far with this method; all, if it is empty.
  std::vector<kube::Request> Requests(const std::string& method = "") const;

 private:
  const Answer answer_;
  mutable absl::Mutex mu_;
  std::vector<kube::Request> requests_ ABSL_GUARDED_BY(mu_);
};

kube::Response Ok(std::string body = "{}");
// A Status about an object, as the API server would send it.
kube::Response Refusal(int code, const std::string& reason, const std::string& message = "refused");
// Blocks like a quiet watch, until the request is cancelled.
kube::Response Hang(const kube::Request& request);

class FakeEvents final : public kube::Events {
 public:
  void Record(kube::Event event) override;
  std::vector<kube::Event> All() const;
  std::vector<std::string> Reasons() const;

 private:
  mutable absl::Mutex mu_;
  std::vector<kube::Event> events_ ABSL_GUARDED_BY(mu_);
};

}  // namespace spillway::test
