#include "test/e2e/traffic/site/follower.h"

#include <nlohmann/json.hpp>

#include "agent/balancer/haproxy.h"
#include "test/e2e/support/cluster.h"

namespace spillway::e2e {
namespace {

constexpr absl::Duration kLag = absl::Seconds(2);

std::map<std::string, std::string> ReadyEndpoints(const kube::Json& slice) {
  std::map<std::string, std::string> ready;
  for (const kube::Json& endpoint : kube::Items(slice, "endpoints")) {
    if (kube::Flag(endpoint, "conditions.ready"))
      ready[kube::Text(endpoint, "targetRef.uid")] = endpoint["addresses"][0];
  }
  return ready;
}

}  // namespace

LateFollower::LateFollower(const test::HaproxyProcess& haproxy, std::string backend,
                           const std::string& ns)
    : backend_(std::move(backend)),
      // Health checks would hide the lag.
      balancer_(
          balancer::NewHaproxy([&haproxy](const std::string& line) { return haproxy.Send(line); },
                               {.server_prefix = "late-", .check_interval = absl::Hours(1)})),
      slices_(Api(), {.resource = {"discovery.k8s.io/v1", "endpointslices"}, .ns = ns},
              kube::FromJson<Endpoints>(ReadyEndpoints)) {
  loop_.Start("follower", [this] { return Step(); });
  subscription_ = slices_.Subscribe([this](const auto&, const auto&) {
    Endpoints all;
    for (const auto& slice : slices_.List()) all.insert(slice->begin(), slice->end());
    const absl::MutexLock lock(&mutex_);
    due_.emplace_back(SteadyNow() + kLag, std::move(all));
    loop_.Wake();
  });
}

std::set<std::string> LateFollower::InService() const {
  const absl::MutexLock lock(&mutex_);
  std::set<std::string> uids;
  for (const auto& [uid, address] : applied_) uids.insert(uid);
  return uids;
}

absl::Duration LateFollower::Step() {
  const absl::MutexLock lock(&mutex_);
  for (; !due_.empty() && due_.front().first <= SteadyNow(); due_.pop_front()) {
    const Endpoints& wanted = due_.front().second;
    for (const auto& [uid, address] : wanted) {
      if (!applied_.contains(uid))
        EXPECT_OK(balancer_->Register(backend_, {uid, address, 8080}, balancer::Entry::kProven));
    }
    for (const auto& [uid, address] : applied_) {
      if (!wanted.contains(uid)) EXPECT_OK(balancer_->Remove(backend_, {uid, address, 8080}));
    }
    applied_ = wanted;
  }
  return due_.empty() ? absl::Hours(1) : due_.front().first - SteadyNow();
}

}  // namespace spillway::e2e
