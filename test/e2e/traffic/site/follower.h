#pragma once

#include <absl/synchronization/mutex.h>

#include <deque>
#include <map>
#include <set>
#include <string>

#include "agent/balancer/balancer.h"
#include "agent/kube/informer.h"
#include "sdk/loop.h"
#include "test/agent/balancer/beds/haproxy_process.h"

namespace spillway::e2e {

// A balancer's controller as a cloud's behaves: it puts a namespace's ready endpoints in an HAProxy
// backend, two seconds late. Spillway knows nothing of it.
class LateFollower {
 public:
  LateFollower(const test::HaproxyProcess& haproxy, std::string backend, const std::string& ns);

  // The UIDs of the pods that get traffic now.
  std::set<std::string> InService() const;

 private:
  using Endpoints = std::map<std::string, std::string>;  // Addresses by UID.

  absl::Duration Step();

  const std::string backend_;
  const std::unique_ptr<balancer::Balancer> balancer_;
  mutable absl::Mutex mutex_;
  std::deque<std::pair<absl::Time, Endpoints>> due_ ABSL_GUARDED_BY(mutex_);
  Endpoints applied_ ABSL_GUARDED_BY(mutex_);
  Loop loop_;
  kube::Informer<Endpoints> slices_;
  kube::Subscription subscription_;
};

}  // namespace spillway::e2e
