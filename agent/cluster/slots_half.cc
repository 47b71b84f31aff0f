// Labels the replicas with their slots. Every replica does, so that it needs no leader.
#include <nlohmann/json.hpp>

#include "agent/cluster/slots.h"
#include "agent/module/cluster_half.h"
#include "sdk/loop.h"

namespace spillway::cluster {
namespace {

class SlotsHalf final : public module::ClusterHalf {
 public:
  explicit SlotsHalf(const module::ClusterContext& context) : context_(context) {}

  void ApplyConfig(const config::Snapshot&) override {}

  absl::Status Start() override {
    loop_.Start("slots", [this] {
      Label();
      return absl::Seconds(1);
    });
    subscription_ = context_.pods->Subscribe([this](const PodPtr& before, const PodPtr& after) {
      if ((after ? after : before)->metadata().namespace_() == context_.ns) loop_.Wake();
    });
    return absl::OkStatus();
  }

  void Stop() override {
    subscription_.reset();
    loop_.Stop();
  }

 private:
  void Label() const {
    for (const auto& [pod, slot] : AssignSlots(context_.pods->List(context_.ns))) {
      // A write that fails, as when the other replica's came first, is decided again.
      context_.client->Patch(kube::kPods.Path(context_.ns, pod->metadata().name()),
                             kube::kMergePatch,
                             {{"metadata",
                               {{"resourceVersion", pod->metadata().resourceversion()},
                                {"labels", {{kSlotLabel, slot}}}}}});
    }
  }

  const module::ClusterContext context_;
  Loop loop_;
  kube::Subscription subscription_;
};

const module::ClusterHalfRegistration kRegistration("slots",
                                                    [](const module::ClusterContext& context) {
                                                      return std::make_unique<SlotsHalf>(context);
                                                    });

}  // namespace
}  // namespace spillway::cluster
