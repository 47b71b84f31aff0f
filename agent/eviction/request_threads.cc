#include "agent/eviction/request_threads.h"

#include <pthread.h>

#include <system_error>

namespace spillway::eviction {

RequestThreads::RequestThreads(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

RequestThreads::~RequestThreads() {
  const absl::MutexLock lock(&mutex_);
  stopping_ = true;
}

void RequestThreads::Run(std::function<void()> request) {
  extra_threads_.remove_if([](const std::future<void>& thread) {
    return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  {
    const absl::MutexLock lock(&mutex_);
    waiting_.push_back(std::move(request));
    if (++unfinished_ <= threads_.size()) return;
  }
  try {
    extra_threads_.push_back(std::async(std::launch::async, [this] {
      pthread_setname_np(pthread_self(), "request");
      RunNext();
    }));
  } catch (const std::system_error&) {
    // The request stays queued for the first thread that comes free.
  }
}

void RequestThreads::AwaitIdle(absl::Duration limit) {
  const auto idle = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return unfinished_ == 0; };
  const absl::MutexLock lock(&mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&idle), limit);
}

void RequestThreads::RunNext() {
  absl::ReleasableMutexLock taking(&mutex_);
  if (waiting_.empty()) return;
  const std::function<void()> request = std::move(waiting_.front());
  waiting_.pop_front();
  taking.Release();
  request();
  const absl::MutexLock lock(&mutex_);
  --unfinished_;
}

void RequestThreads::Work() {
  pthread_setname_np(pthread_self(), "request");
  const auto wanted = [this]()
                          ABSL_NO_THREAD_SAFETY_ANALYSIS { return stopping_ || !waiting_.empty(); };
  for (;; RunNext()) {
    const absl::MutexLock lock(&mutex_, absl::Condition(&wanted));
    if (waiting_.empty()) return;
  }
}

}  // namespace spillway::eviction
