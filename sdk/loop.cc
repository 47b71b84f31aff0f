#include "sdk/loop.h"

#include <absl/time/clock.h>
#include <pthread.h>

#include <chrono>

namespace spillway {

absl::Time SteadyNow() {
  static const auto kOrigin = std::chrono::steady_clock::now();
  static const absl::Time kWall = absl::Now();
  return kWall + absl::FromChrono(std::chrono::steady_clock::now() - kOrigin);
}

void Loop::Start(const std::string& name, std::function<absl::Duration()> step) {
  {
    absl::MutexLock lock(&mutex_);
    stopping_ = woken_ = false;
  }
  thread_ = std::thread([this, name, step = std::move(step)] {
    pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
    for (;;) {
      const absl::Duration delay = step();
      absl::MutexLock lock(&mutex_);
      mutex_.AwaitWithTimeout(absl::Condition(this, &Loop::Interrupted), delay);
      if (stopping_) return;
      woken_ = false;
    }
  });
}

void Loop::Wake() {
  absl::MutexLock lock(&mutex_);
  woken_ = true;
}

void Loop::Stop() {
  {
    absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  if (thread_.joinable()) thread_.join();
}

}  // namespace spillway
