// Leader election on a Lease, compatible with client-go's.
#pragma once

#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <atomic>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "agent/kube/client.h"

namespace spillway::kube {

struct ElectionOptions {
  std::string ns;
  std::string name;
  std::string identity;  // Unique to this process.
  // Others wait this long, by their own clocks, after they last saw the Lease change.
  absl::Duration lease_duration = absl::Seconds(15);
  // The leader stops writing this long after it sent its last successful renewal.
  absl::Duration renew_deadline = absl::Seconds(10);
  absl::Duration retry_period = absl::Seconds(2);
};

// One spell of leadership. As a Client it refuses every call once the term is over, and cuts
// calls short when it ends, even if the process was frozen meanwhile. Thread-safe.
class Term final : public Client {
 public:
  Term(Client& client, absl::Duration length);

  Response Send(const Request& request) override;

  // Check this before acting on anything but the API server.
  bool valid() const { return Left() > absl::ZeroDuration(); }
  std::stop_token stop_token() const { return stop_.get_token(); }

  // For the elector.
  absl::Duration Left() const;
  void Extend(absl::Duration length);
  void End() { stop_.request_stop(); }

 private:
  Client& client_;
  std::stop_source stop_;
  std::atomic<std::int64_t> deadline_ns_ = 0;  // On a clock that never steps or pauses.
};

// Stands for election from construction. The destructor ends any term, then frees the Lease so
// that another candidate takes over at once.
class Elector {
 public:
  // Runs on a thread of its own for each term, and must return once the term's stop is requested.
  using Lead = std::function<void(Term& term)>;

  Elector(Client& client, ElectionOptions options, Lead lead);
  ~Elector();

  bool leading() const { return leading_; }
  // Who last held the Lease, as far as we know.
  std::string holder() const;

 private:
  class Lock;

  void Run(const std::stop_token& stop);
  void Serve(Lock& lock, absl::Duration first_length, const std::stop_token& stop);

  Client& client_;
  const ElectionOptions options_;
  const Lead lead_;
  std::atomic<bool> leading_ = false;
  mutable absl::Mutex mu_;
  std::string holder_ ABSL_GUARDED_BY(mu_);
  std::jthread thread_;
};

}  // namespace spillway::kube
