// A thread that repeats one step.
#pragma once

#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <functional>
#include <string>
#include <thread>

namespace spillway {

// A clock that never steps. It reads like the wall clock at the first call, and counts from there.
absl::Time SteadyNow();

// Runs `step` at once, then again after the delay that it returns, or sooner if woken. Any thread
// may call Wake, even before Start. Declare a Loop after the members that its step uses.
class Loop {
 public:
  Loop() = default;
  ~Loop() { Stop(); }

  // `name` shows in ps and debuggers, up to 15 characters.
  void Start(const std::string& name, std::function<absl::Duration()> step);
  // A wake-up during a step brings another step straight after it.
  void Wake();
  // Waits for a step under way to end. The step itself must not call this.
  void Stop();

 private:
  bool Interrupted() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return woken_ || stopping_; }

  absl::Mutex mutex_;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace spillway
