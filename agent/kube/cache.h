// Local copies of API objects. An Informer (informer.h) fills a Cache; a test fills one by hand.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "agent/kube/resource.h"

namespace spillway::kube {

// Destroying it ends the calls, after any that is under way. It must not outlive its cache.
using Subscription = std::shared_ptr<void>;

// What all caches share, whatever they hold. Thread-safe.
class Store {
 public:
  using Object = std::shared_ptr<const void>;
  struct Entry {
    std::string uid;
    std::string resource_version;
    Object object;
  };

  // The first list is in. Until then absence means nothing.
  bool synced() const;
  bool WaitForSync(absl::Duration timeout, const std::stop_token& stop = {}) const;
  // Why the cache is not following the server now; OK while a watch is open.
  absl::Status health() const;
  // When the server last answered. A quiet watch hears from it about once a minute.
  absl::Time last_contact() const;
  // Rises with every change.
  std::uint64_t version() const;
  std::size_t size() const;

  // For the one thread that feeds the cache.
  void Upsert(const std::string& key, Entry entry);
  void Erase(const std::string& key);
  // An entry with no object leaves that key as it is. Marks the cache synced.
  void Replace(std::map<std::string, Entry> entries);
  void MarkSynced();
  void NoteContact(absl::Time now);
  void NoteFailure(absl::Status status);

 protected:
  using Handler = std::function<void(const Object& before, const Object& after)>;

  Object Find(const std::string& key) const;
  void Visit(absl::string_view ns, const std::function<void(const Object&)>& visit) const;
  Subscription AddHandler(Handler handler) const;

 private:
  void Notify(const Object& before, const Object& after) ABSL_EXCLUSIVE_LOCKS_REQUIRED(notify_mu_);

  // Held from a change to the end of its calls, so that every subscriber sees each change once.
  mutable absl::Mutex notify_mu_ ABSL_ACQUIRED_BEFORE(mu_);
  mutable std::map<std::uint64_t, Handler> handlers_ ABSL_GUARDED_BY(notify_mu_);
  mutable std::uint64_t next_handler_ ABSL_GUARDED_BY(notify_mu_) = 0;

  mutable absl::Mutex mu_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mu_);
  std::uint64_t version_ ABSL_GUARDED_BY(mu_) = 0;
  bool synced_ ABSL_GUARDED_BY(mu_) = false;
  absl::Status health_ ABSL_GUARDED_BY(mu_) = absl::UnavailableError("not listed yet");
  absl::Time last_contact_ ABSL_GUARDED_BY(mu_) = absl::InfinitePast();
};

// Objects are immutable snapshots, which may be kept and shared freely.
template <typename T>
class Cache : public Store {
 public:
  using Ptr = std::shared_ptr<const T>;

  // Null if absent. See Key in resource.h.
  Ptr Get(const std::string& key) const { return Cast(Find(key)); }
  Ptr Get(absl::string_view ns, absl::string_view name) const { return Get(Key(ns, name)); }

  // In order of key. An empty `ns` means all.
  std::vector<Ptr> List(absl::string_view ns = {}) const {
    std::vector<Ptr> objects;
    Visit(ns, [&](const Object& object) { objects.push_back(Cast(object)); });
    return objects;
  }

  // Calls `handler` for each present object, then after each change. `before` is null for an
  // addition and `after` for a deletion; a name reused under a new UID gives one of each.
  // A handler holds up the watch, so it should only queue work. It may read caches, but must not
  // start or end a subscription.
  [[nodiscard]] Subscription Subscribe(
      std::function<void(const Ptr& before, const Ptr& after)> handler) const {
    return AddHandler([handler = std::move(handler)](const Object& before, const Object& after) {
      handler(Cast(before), Cast(after));
    });
  }

  void Put(const std::string& key, T object, std::string uid = {}) {
    Upsert(key, {std::move(uid), {}, std::make_shared<const T>(std::move(object))});
  }

 private:
  static Ptr Cast(const Object& object) { return std::static_pointer_cast<const T>(object); }
};

}  // namespace spillway::kube
