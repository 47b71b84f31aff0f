// Debian's Abseil is not instrumented, so ThreadSanitizer cannot see its locks and would call all
// that they guard a race. These stand-ins tell it of each call, and pass that on to the library.
// A locking function that is missing here shows as false reports, and hides none.

#if __has_feature(thread_sanitizer)

#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <cstdlib>

namespace {

// The library's function of the same name as the caller.
template <typename Function>
[[gnu::noinline]] Function* Original() {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  void* original = caller.dli_sname ? dlsym(RTLD_NEXT, caller.dli_sname) : nullptr;
  if (!original) std::abort();
  return reinterpret_cast<Function*>(original);
}

// The library's functions call each other. Only the outermost call is told.
thread_local int depth = 0;

// What runs meanwhile, a Condition included, is not checked.
class Locking {
 public:
  explicit Locking(absl::Mutex* mutex, unsigned flags = 0) : mutex_(mutex), flags_(flags) {
    if (depth++ == 0) __tsan_mutex_pre_lock(mutex_, flags_);
  }
  ~Locking() {
    if (--depth == 0) __tsan_mutex_post_lock(mutex_, flags_, 0);
  }

  bool Tried(bool locked) {
    if (!locked) flags_ |= __tsan_mutex_try_lock_failed;
    return locked;
  }

 private:
  absl::Mutex* mutex_;
  unsigned flags_;
};

class Unlocking {
 public:
  explicit Unlocking(absl::Mutex* mutex, unsigned flags = 0) : mutex_(mutex), flags_(flags) {
    if (depth++ == 0) __tsan_mutex_pre_unlock(mutex_, flags_);
  }
  ~Unlocking() {
    if (--depth == 0) __tsan_mutex_post_unlock(mutex_, flags_);
  }

 private:
  absl::Mutex* mutex_;
  unsigned flags_;
};

// Gives up an exclusive lock, and has it again at the end of the scope.
Locking Waiting(absl::Mutex* mutex) {
  { const Unlocking unlocking(mutex); }
  return Locking(mutex);
}

}  // namespace

#pragma clang diagnostic ignored "-Wthread-safety-analysis"

namespace absl {

Mutex::~Mutex() {
  static const auto original = Original<void(Mutex*)>();
  original(this);
  __tsan_mutex_destroy(this, __tsan_mutex_not_static);
}

void Mutex::Lock() {
  static const auto original = Original<void(Mutex*)>();
  const Locking locking(this);
  original(this);
}

bool Mutex::TryLock() {
  static const auto original = Original<bool(Mutex*)>();
  return Locking(this, __tsan_mutex_try_lock).Tried(original(this));
}

void Mutex::LockWhen(const Condition& condition) {
  static const auto original = Original<void(Mutex*, const Condition&)>();
  const Locking locking(this);
  original(this, condition);
}

bool Mutex::LockWhenWithDeadline(const Condition& condition, Time deadline) {
  static const auto original = Original<bool(Mutex*, const Condition&, Time)>();
  const Locking locking(this);
  return original(this, condition, deadline);
}

bool Mutex::LockWhenWithTimeout(const Condition& condition, Duration timeout) {
  static const auto original = Original<bool(Mutex*, const Condition&, Duration)>();
  const Locking locking(this);
  return original(this, condition, timeout);
}

void Mutex::Unlock() {
  static const auto original = Original<void(Mutex*)>();
  const Unlocking unlocking(this);
  original(this);
}

void Mutex::ReaderLock() {
  static const auto original = Original<void(Mutex*)>();
  const Locking locking(this, __tsan_mutex_read_lock);
  original(this);
}

void Mutex::ReaderUnlock() {
  static const auto original = Original<void(Mutex*)>();
  const Unlocking unlocking(this, __tsan_mutex_read_lock);
  original(this);
}

void Mutex::Await(const Condition& condition) {
  static const auto original = Original<void(Mutex*, const Condition&)>();
  const Locking waiting = Waiting(this);
  original(this, condition);
}

bool Mutex::AwaitWithTimeout(const Condition& condition, Duration timeout) {
  static const auto original = Original<bool(Mutex*, const Condition&, Duration)>();
  const Locking waiting = Waiting(this);
  return original(this, condition, timeout);
}

void CondVar::Wait(Mutex* mutex) {
  static const auto original = Original<void(CondVar*, Mutex*)>();
  const Locking waiting = Waiting(mutex);
  original(this, mutex);
}

bool CondVar::WaitWithTimeout(Mutex* mutex, Duration timeout) {
  static const auto original = Original<bool(CondVar*, Mutex*, Duration)>();
  const Locking waiting = Waiting(mutex);
  return original(this, mutex, timeout);
}

bool CondVar::WaitWithDeadline(Mutex* mutex, Time deadline) {
  static const auto original = Original<bool(CondVar*, Mutex*, Time)>();
  const Locking waiting = Waiting(mutex);
  return original(this, mutex, deadline);
}

// The library's waits have a path that takes no lock. These always do.
void Notification::WaitForNotification() const {
  WaitForNotificationWithTimeout(InfiniteDuration());
}

bool Notification::WaitForNotificationWithTimeout(Duration timeout) const {
  const bool notified =
      mutex_.LockWhenWithTimeout(Condition(&HasBeenNotifiedInternal, &notified_yet_), timeout);
  mutex_.Unlock();
  return notified;
}

// HasBeenNotified is inline, so its half of this is seen already.
void Notification::Notify() {
  static const auto original = Original<void(Notification*)>();
  __tsan_release(&notified_yet_);
  original(this);
}

}  // namespace absl

#endif
