// Writes the balancer gate's condition. The agent does so for its pods; the leader opens, late, a
// gate that an agent has not.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "agent/config/snapshot.h"
#include "agent/control/controller.h"
#include "agent/kube/cache.h"
#include "agent/kube/events.h"
#include "agent/readiness/rules.h"
#include "agent/readiness/stopwatches.h"
#include "sdk/metrics.h"

namespace spillway::readiness {

// Works from construction to destruction.
class Reflector {
 public:
  struct Options {
    kube::Client* client;
    const kube::Cache<Pod>* pods;
    kube::Events* events;
    Metrics* metrics;
    control::Health* health;
    std::function<config::Snapshot()> config;
    bool takeover = false;
  };

  explicit Reflector(Options options);
  ~Reflector() { stopping_ = true; }

  // Call it when the config has changed.
  void SyncAll();

 private:
  void SyncPod(const Pod& pod);
  absl::Status Reconcile(const std::string& key, bool may_probe);
  absl::Status Probe(const Pod& pod, absl::Duration timeout) const;
  absl::Status Write(const Pod& pod, const std::vector<std::string>& gates,
                     const Ruling& ruling) const;

  const Options options_;
  std::atomic<bool> stopping_ = false;
  Stopwatches openable_;  // For a takeover.
  // A probe can take seconds, so it has workers of its own.
  kube::WorkQueue queue_;
  kube::WorkQueue probes_;
  kube::Subscription subscription_;
  control::Controller controller_;
  control::Controller probers_;
};

}  // namespace spillway::readiness
