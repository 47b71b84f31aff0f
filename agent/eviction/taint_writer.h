// Keeps the Node's taints as they are wanted, from a thread of its own, and records each change.
#pragma once

#include <absl/synchronization/mutex.h>

#include <set>
#include <string>

#include "agent/eviction/cluster.h"
#include "agent/eviction/journal.h"
#include "sdk/loop.h"

namespace spillway::eviction {

// Any thread may call it.
class TaintWriter {
 public:
  struct Wish {
    std::string prefix;
    TaintCauses taints;
    // Why there may be none, whatever plugins ask; or empty.
    std::string ban;

    bool operator==(const Wish&) const = default;
  };

  TaintWriter(Cluster& cluster, Journal& journal) : cluster_(cluster), journal_(journal) {}

  void Start();
  void Stop() { loop_.Stop(); }
  void Want(Wish wish);

  // Ours on the Node, as KEY:EFFECT.
  std::vector<std::string> written() const;
  // Why the last write failed, or empty.
  std::string problem() const;

 private:
  absl::Duration Write();
  void Announce(const std::set<Taint>& before, const Wish& wish);

  Cluster& cluster_;
  Journal& journal_;
  mutable absl::Mutex mutex_;
  Wish wish_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> written_ ABSL_GUARDED_BY(mutex_);
  std::string problem_ ABSL_GUARDED_BY(mutex_);
  // The thread's own. A prefix that was in use earlier is still cleared.
  std::set<std::string> prefixes_;
  Loop loop_;
};

}  // namespace spillway::eviction
