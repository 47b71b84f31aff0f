// A queue of keys to reconcile. A control::Controller works it off.
#pragma once

#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

namespace spillway::kube {

// Delays that double from `first` to `limit`.
struct Backoff {
  absl::Duration first = absl::Milliseconds(5);
  absl::Duration limit = absl::Seconds(1);
  double jitter = 0;  // Each delay is shortened at random by up to this share.

  // The delay after `failures` earlier failures.
  absl::Duration Delay(int failures) const;
};

// Sleeps for `duration`; returns false as soon as a stop is requested.
bool SleepFor(absl::Duration duration, const std::stop_token& stop);
void AwaitStop(const std::stop_token& stop);

// Thread-safe. A key is queued at most once and held by at most one worker; one added while it is
// held is handed out again afterwards.
class WorkQueue {
 public:
  explicit WorkQueue(Backoff backoff = {}) : backoff_(backoff) {}

  void Add(const std::string& key);
  // Of several timers for one key, only the earliest is kept.
  void AddAfter(const std::string& key, absl::Duration delay);
  // Adds the key after a delay that grows with each call, until Forget.
  void AddRateLimited(const std::string& key);
  void Forget(const std::string& key);
  int Failures(const std::string& key) const;

  // Blocks for a key, which the caller must pass to Done. Empty once a stop is requested.
  std::optional<std::string> Get(const std::stop_token& stop);
  void Done(const std::string& key);

  // Keys waiting for a worker, not counting timers.
  std::size_t size() const;

 private:
  void AddLocked(const std::string& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const Backoff backoff_;
  mutable absl::Mutex mu_;
  absl::CondVar changed_;
  std::deque<std::string> ready_ ABSL_GUARDED_BY(mu_);
  std::set<std::string> wanted_ ABSL_GUARDED_BY(mu_);
  std::set<std::string> held_ ABSL_GUARDED_BY(mu_);
  std::map<std::string, absl::Duration> due_ ABSL_GUARDED_BY(mu_);  // On the monotonic clock.
  std::set<std::pair<absl::Duration, std::string>> timers_ ABSL_GUARDED_BY(mu_);
  std::map<std::string, int> failures_ ABSL_GUARDED_BY(mu_);
};

}  // namespace spillway::kube
