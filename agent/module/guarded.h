#pragma once

#include <absl/synchronization/mutex.h>

#include <utility>

namespace spillway::module {

// A value that one thread replaces and others copy, such as a half's config.
template <typename T>
class Guarded {
 public:
  Guarded() = default;
  explicit Guarded(T value) : value_(std::move(value)) {}

  T Get() const {
    const absl::MutexLock lock(&mutex_);
    return value_;
  }
  void Set(T value) {
    const absl::MutexLock lock(&mutex_);
    value_ = std::move(value);
  }

 private:
  mutable absl::Mutex mutex_;
  T value_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace spillway::module
