// Drain's node half: it counts a pod's connections, releases it and deletes it.
#include "agent/module/node_half.h"

#include "agent/drain/notes.h"
#include "agent/drain/releaser.h"
#include "agent/module/guarded.h"
#include "agent/module/node_cluster.h"

namespace spillway::drain {
namespace {

class NodeHalf final : public module::Half {
 public:
  explicit NodeHalf(const module::NodeContext& context)
      : cluster_(*context.cluster), metrics_(context.metrics), health_(context.health) {}

  void ApplyConfig(const config::Snapshot& config) override {
    traffic::DrainConfig drain = config.Get<traffic::DrainConfig>();
    // The operator's times may be longer than these, so only the deadline on the pod can be
    // trusted.
    if (config.Get<module::ConfigInDoubt>().value)
      drain.settle = drain.delete_after = absl::Hours(24 * 365);
    config_.Set(drain);
  }

  absl::Status Start() override {
    releaser_.emplace(Releaser::Options{cluster_.client, cluster_.pods, cluster_.events, metrics_,
                                        health_, [this] { return config_.Get(); }, &connections_});
    return absl::OkStatus();
  }

  void Stop() override { releaser_.reset(); }

  std::vector<module::Note> Status() const override {
    return SummarizeDrains(cluster_.pods->List(), config_.Get());
  }

  std::vector<module::Note> Explain(const Pod& pod) const override {
    return ExplainDrain(pod, config_.Get(), &connections_);
  }

 private:
  const module::NodeCluster& cluster_;
  Metrics* const metrics_;
  control::Health* const health_;
  module::Guarded<traffic::DrainConfig> config_;
  traffic::ConnectionCounter connections_;
  std::optional<Releaser> releaser_;
};

const module::NodeHalfRegistration kRegistration("drain", [](const module::NodeContext& context) {
  return context.cluster ? std::make_unique<NodeHalf>(context) : nullptr;
});

}  // namespace
}  // namespace spillway::drain
