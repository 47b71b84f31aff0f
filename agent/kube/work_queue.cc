#include "agent/kube/work_queue.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <random>

namespace spillway::kube {
namespace {

absl::Duration Monotonic() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace

absl::Duration Backoff::Delay(int failures) const {
  thread_local std::minstd_rand random(std::random_device{}());
  const absl::Duration delay = std::min(first * std::ldexp(1.0, std::min(failures, 60)), limit);
  return delay * (1 - jitter * std::uniform_real_distribution<>()(random));
}

bool SleepFor(absl::Duration duration, const std::stop_token& stop) {
  std::mutex mu;
  std::unique_lock lock(mu);
  const auto wait = absl::ToChronoNanoseconds(std::min(duration, absl::Hours(24 * 365)));
  std::condition_variable_any().wait_for(lock, stop, wait, [] { return false; });
  return !stop.stop_requested();
}

void AwaitStop(const std::stop_token& stop) {
  while (SleepFor(absl::InfiniteDuration(), stop)) {
  }
}

void WorkQueue::Add(const std::string& key) {
  const absl::MutexLock lock(&mu_);
  AddLocked(key);
}

void WorkQueue::AddLocked(const std::string& key) {
  if (!wanted_.insert(key).second || held_.contains(key)) return;
  ready_.push_back(key);
  changed_.Signal();
}

void WorkQueue::AddAfter(const std::string& key, absl::Duration delay) {
  if (delay == absl::InfiniteDuration()) return;
  const absl::MutexLock lock(&mu_);
  const absl::Duration when = Monotonic() + delay;
  const auto [entry, added] = due_.emplace(key, when);
  if (!added) {
    if (entry->second <= when) return;
    timers_.erase({entry->second, key});
    entry->second = when;
  }
  const auto timer = timers_.emplace(when, key).first;
  if (timer == timers_.begin()) changed_.SignalAll();
}

void WorkQueue::AddRateLimited(const std::string& key) {
  int failures = 0;
  {
    const absl::MutexLock lock(&mu_);
    failures = failures_[key]++;
  }
  AddAfter(key, backoff_.Delay(failures));
}

void WorkQueue::Forget(const std::string& key) {
  const absl::MutexLock lock(&mu_);
  failures_.erase(key);
}

int WorkQueue::Failures(const std::string& key) const {
  const absl::MutexLock lock(&mu_);
  const auto found = failures_.find(key);
  return found == failures_.end() ? 0 : found->second;
}

std::optional<std::string> WorkQueue::Get(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] {
    const absl::MutexLock lock(&mu_);
    changed_.SignalAll();
  });
  const absl::MutexLock lock(&mu_);
  while (!stop.stop_requested()) {
    const absl::Duration now = Monotonic();
    while (!timers_.empty() && timers_.begin()->first <= now) {
      const std::string key = timers_.extract(timers_.begin()).value().second;
      due_.erase(key);
      AddLocked(key);
    }
    if (!ready_.empty()) {
      std::string key = std::move(ready_.front());
      ready_.pop_front();
      wanted_.erase(key);
      held_.insert(key);
      return key;
    }
    changed_.WaitWithTimeout(
        &mu_, timers_.empty() ? absl::InfiniteDuration() : timers_.begin()->first - now);
  }
  return std::nullopt;
}

void WorkQueue::Done(const std::string& key) {
  const absl::MutexLock lock(&mu_);
  held_.erase(key);
  if (wanted_.erase(key) > 0) AddLocked(key);
}

std::size_t WorkQueue::size() const {
  const absl::MutexLock lock(&mu_);
  return ready_.size();
}

}  // namespace spillway::kube
