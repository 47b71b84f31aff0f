// The cluster component's shell: a Leader exists while this replica holds the Lease.
#include "agent/module/cluster_half.h"

#include <absl/synchronization/mutex.h>

#include <atomic>

#include "agent/ipgc/leader.h"

namespace spillway::ipgc {
namespace {

class ClusterHalf final : public module::ClusterHalf {
 public:
  explicit ClusterHalf(module::ClusterContext context)
      : context_(std::move(context)),
        service_(NewGcService([this](const GcRequest& request) { return Handle(request); })) {}

  void ApplyConfig(const config::Snapshot& config) override {
    absl::MutexLock lock(&config_mutex_);
    config_ = config;
    config_changed_ = true;
  }

  void Lead(kube::Term& term) override {
    const std::stop_token stop = term.stop_token();
    // Unlocking makes the mutex look at its conditions again.
    const std::stop_callback wake(stop, [this] { absl::MutexLock lock(&config_mutex_); });
    const auto interrupted = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return config_changed_ || stop.stop_requested();
    };
    while (!stop.stop_requested()) {
      // Starting over loses nothing but time: all proof is sought again.
      Replace(std::make_unique<Leader>(context_, term, TakeConfig()));
      config_mutex_.LockWhen(absl::Condition(&interrupted));
      config_mutex_.Unlock();
      Replace(nullptr);
    }
  }

  std::vector<module::Note> Status() const override {
    absl::ReaderMutexLock lock(&leader_mutex_);
    return leader_ != nullptr ? leader_->Status() : std::vector<module::Note>{};
  }

  std::vector<grpc::Service*> Services() override { return {service_.get()}; }

 private:
  config::Snapshot TakeConfig() {
    absl::MutexLock lock(&config_mutex_);
    config_changed_ = false;
    return config_;
  }

  void Replace(std::unique_ptr<Leader> leader) {
    replacing_ = true;  // ends the requests that wait for a scan
    absl::MutexLock lock(&leader_mutex_);
    leader_.swap(leader);
    replacing_ = false;
  }

  absl::StatusOr<GcResult> Handle(GcRequest request) {
    request.cancelled = [this, gone = request.cancelled] { return replacing_ || gone(); };
    absl::ReaderMutexLock lock(&leader_mutex_);
    if (leader_ != nullptr) return leader_->Handle(request);
    return absl::FailedPreconditionError("this replica is not the leader; `kubectl -n " +
                                         context_.ns + " get lease` names it");
  }

  const module::ClusterContext context_;
  const std::shared_ptr<grpc::Service> service_;

  absl::Mutex config_mutex_;
  config::Snapshot config_ ABSL_GUARDED_BY(config_mutex_);
  bool config_changed_ ABSL_GUARDED_BY(config_mutex_) = false;

  mutable absl::Mutex leader_mutex_;
  std::unique_ptr<Leader> leader_ ABSL_GUARDED_BY(leader_mutex_);
  std::atomic<bool> replacing_ = false;
};

const module::ClusterHalfRegistration kRegistration(
    "ipgc", [](const module::ClusterContext& context) -> std::unique_ptr<module::ClusterHalf> {
      return std::make_unique<ClusterHalf>(context);
    });

}  // namespace
}  // namespace spillway::ipgc
