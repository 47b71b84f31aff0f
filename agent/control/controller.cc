#include "agent/control/controller.h"

#include <pthread.h>

#include "sdk/loop.h"

namespace spillway::control {

Controller::Controller(Health& health, Description description, kube::WorkQueue& queue, int threads,
                       Reconcile reconcile)
    : health_(health),
      id_(health.Add(description)),
      queue_(queue),
      reconcile_(std::move(reconcile)) {
  constexpr size_t kLongestThreadName = 15;
  const std::string name = description.name.substr(0, kLongestThreadName);
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this, name](const std::stop_token& stop) {
      pthread_setname_np(pthread_self(), name.c_str());
      Run(stop);
    });
  }
}

Controller::~Controller() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  health_.Remove(id_);
}

void Controller::Run(const std::stop_token& stop) {
  while (const std::optional<std::string> key = queue_.Get(stop)) {
    const Result result = reconcile_(*key);
    health_.Record(id_, *key, result.status, SteadyNow());
    if (result.status.ok()) {
      queue_.Forget(*key);
      queue_.AddAfter(*key, result.recheck);
    } else {
      queue_.AddRateLimited(*key);
    }
    queue_.Done(*key);
  }
}

}  // namespace spillway::control
