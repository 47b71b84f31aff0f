#include "agent/kube/cache.h"

namespace spillway::kube {

bool Store::synced() const {
  const absl::ReaderMutexLock lock(&mu_);
  return synced_;
}

bool Store::WaitForSync(absl::Duration timeout, const std::stop_token& stop) const {
  // Unlocking makes the mutex look at its conditions again.
  const std::stop_callback wake(stop, [this] { const absl::MutexLock lock(&mu_); });
  const auto done = [&]()
                        ABSL_NO_THREAD_SAFETY_ANALYSIS { return synced_ || stop.stop_requested(); };
  const absl::MutexLock lock(&mu_);
  mu_.AwaitWithTimeout(absl::Condition(&done), timeout);
  return synced_;
}

absl::Status Store::health() const {
  const absl::ReaderMutexLock lock(&mu_);
  return health_;
}

absl::Time Store::last_contact() const {
  const absl::ReaderMutexLock lock(&mu_);
  return last_contact_;
}

std::uint64_t Store::version() const {
  const absl::ReaderMutexLock lock(&mu_);
  return version_;
}

std::size_t Store::size() const {
  const absl::ReaderMutexLock lock(&mu_);
  return entries_.size();
}

void Store::Upsert(const std::string& key, Entry entry) {
  const absl::MutexLock notifying(&notify_mu_);
  Entry old;
  {
    const absl::MutexLock lock(&mu_);
    Entry& slot = entries_[key];
    if (!slot.resource_version.empty() && slot.resource_version == entry.resource_version) return;
    old = std::exchange(slot, entry);
    ++version_;
  }
  if (old.object && old.uid != entry.uid) Notify(std::exchange(old.object, nullptr), nullptr);
  Notify(old.object, entry.object);
}

void Store::Erase(const std::string& key) {
  const absl::MutexLock notifying(&notify_mu_);
  Object old;
  {
    const absl::MutexLock lock(&mu_);
    auto node = entries_.extract(key);
    if (node.empty()) return;
    old = std::move(node.mapped().object);
    ++version_;
  }
  Notify(old, nullptr);
}

void Store::Replace(std::map<std::string, Entry> entries) {
  std::vector<std::string> gone;
  {
    const absl::ReaderMutexLock lock(&mu_);
    for (const auto& [key, entry] : entries_) {
      if (!entries.contains(key)) gone.push_back(key);
    }
  }
  for (const std::string& key : gone) Erase(key);
  for (auto& [key, entry] : entries) {
    if (entry.object) Upsert(key, std::move(entry));
  }
  MarkSynced();
}

void Store::MarkSynced() {
  const absl::MutexLock lock(&mu_);
  synced_ = true;
  health_ = absl::OkStatus();
}

void Store::NoteContact(absl::Time now) {
  const absl::MutexLock lock(&mu_);
  last_contact_ = now;
  health_ = absl::OkStatus();
}

void Store::NoteFailure(absl::Status status) {
  const absl::MutexLock lock(&mu_);
  health_ = std::move(status);
}

Store::Object Store::Find(const std::string& key) const {
  const absl::ReaderMutexLock lock(&mu_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : found->second.object;
}

void Store::Visit(absl::string_view ns, const std::function<void(const Object&)>& visit) const {
  const std::string prefix = Key(ns, "");
  const absl::ReaderMutexLock lock(&mu_);
  for (auto entry = entries_.lower_bound(prefix);
       entry != entries_.end() && entry->first.starts_with(prefix); ++entry) {
    visit(entry->second.object);
  }
}

Subscription Store::AddHandler(Handler handler) const {
  const absl::MutexLock notifying(&notify_mu_);
  std::vector<Object> present;
  Visit({}, [&](const Object& object) { present.push_back(object); });
  for (const Object& object : present) handler(nullptr, object);
  const std::uint64_t id = next_handler_++;
  Handler* stored = &handlers_.emplace(id, std::move(handler)).first->second;
  return {stored, [this, id](void* /*handler*/) {
            const absl::MutexLock ending(&notify_mu_);
            handlers_.erase(id);
          }};
}

void Store::Notify(const Object& before, const Object& after) {
  for (const auto& [id, handler] : handlers_) handler(before, after);
}

}  // namespace spillway::kube
