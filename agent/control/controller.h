// The one place that runs reconciles. Every failure is counted, retried and, if it lasts, shown.
#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <functional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "agent/control/health.h"
#include "agent/kube/work_queue.h"

namespace spillway::control {

// How a reconcile went, and when to look at its key again. A bare status converts to one.
struct [[nodiscard]] Result {
  Result(absl::Status status, absl::Duration recheck = absl::InfiniteDuration())
      : status(std::move(status)), recheck(recheck) {}

  absl::Status status;
  // After a failure the queue's back-off decides instead.
  absl::Duration recheck;
};

// Calls `reconcile` for each key of `queue` until destroyed, and never for one key twice at once.
// A key that fails is retried until it succeeds, so one whose object has gone must succeed.
class Controller {
 public:
  using Reconcile = std::function<Result(const std::string& key)>;

  Controller(Health& health, Description description, kube::WorkQueue& queue, int threads,
             Reconcile reconcile);
  ~Controller();

 private:
  void Run(const std::stop_token& stop);

  Health& health_;
  const int id_;
  kube::WorkQueue& queue_;
  const Reconcile reconcile_;
  std::vector<std::jthread> threads_;
};

}  // namespace spillway::control
