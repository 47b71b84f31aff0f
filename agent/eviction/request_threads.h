// Runs requests to the cluster side by side. Memory pressure often comes with the PID limit, so
// its threads are started beforehand.
#pragma once

#include <absl/synchronization/mutex.h>

#include <deque>
#include <functional>
#include <future>
#include <list>
#include <thread>
#include <vector>

namespace spillway::eviction {

// For one thread at a time.
class RequestThreads {
 public:
  explicit RequestThreads(int threads);
  // Finishes every request.
  ~RequestThreads();

  // Never blocks. A request may take half a minute, so when every thread is busy this tries to
  // start one more; if it cannot, the request waits its turn.
  void Run(std::function<void()> request);
  // Waits, for at most `limit`, until every request has ended.
  void AwaitIdle(absl::Duration limit);

 private:
  // Runs the oldest request, if there is one.
  void RunNext();
  void Work();

  absl::Mutex mutex_;
  std::deque<std::function<void()>> waiting_ ABSL_GUARDED_BY(mutex_);
  size_t unfinished_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::list<std::future<void>> extra_threads_;
  std::vector<std::jthread> threads_;
};

}  // namespace spillway::eviction
