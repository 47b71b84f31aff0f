// RollingSet's node half: it pre-pulls, drains, patches or resizes, and verifies.
#include "agent/module/node_half.h"

#include <absl/strings/str_cat.h>

#include "agent/cri/client.h"
#include "agent/module/guarded.h"
#include "agent/module/node_cluster.h"
#include "agent/rollingset/member.h"
#include "agent/rollingset/updater.h"

namespace spillway::rollingset {
namespace {

class NodeHalf final : public module::Half {
 public:
  explicit NodeHalf(const module::NodeContext& context)
      : cluster_(*context.cluster), health_(context.health) {}

  void ApplyConfig(const config::Snapshot& config) override {
    Settings settings = {config.Get<Config>(), config.Get<traffic::DrainConfig>()};
    // The operator's balancers may need longer than these defaults allow.
    if (config.Get<module::ConfigInDoubt>().value)
      settings.drain.settle = settings.drain.delete_after;
    settings_.Set(settings);
    const bool moved = !(cri_ == config.Get<cri::Config>());
    cri_ = config.Get<cri::Config>();
    if (!updater_) return;
    moved ? Restart() : updater_->SyncAll();
  }

  absl::Status Start() override {
    Restart();
    return absl::OkStatus();
  }

  void Stop() override {
    if (runtime_) runtime_->Shutdown();
    updater_.reset();
  }

  std::vector<module::Note> Explain(const Pod& pod) const override {
    const metav1::OwnerReference* set = FindSet(pod);
    if (!set) return {};
    const Member member = Digest(std::make_shared<const Pod>(pod));
    return {{absl::StrCat(NameOf(member.mode), " in RollingSet ", set->name(), " at revision ",
                          member.revision, "; ", Describe(member)),
             member.phase() == Phase::kFailed || member.phase() == Phase::kUnpulled}};
  }

 private:
  void Restart() {
    Stop();
    runtime_ = cri::Connect(cri_);
    updater_.emplace(Updater::Options{cluster_.client, cluster_.pods, cluster_.events, health_,
                                      [this] { return settings_.Get(); }, runtime_.get()});
  }

  const module::NodeCluster& cluster_;
  control::Health* const health_;
  module::Guarded<Settings> settings_;
  cri::Config cri_;
  std::unique_ptr<cri::Runtime> runtime_;
  std::optional<Updater> updater_;
};

const module::NodeHalfRegistration kRegistration("rollingset",
                                                 [](const module::NodeContext& context) {
                                                   return context.cluster
                                                              ? std::make_unique<NodeHalf>(context)
                                                              : nullptr;
                                                 });

}  // namespace
}  // namespace spillway::rollingset
