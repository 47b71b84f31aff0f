// Labels the replicas with their slots. Every replica does, so that it needs no leader.
#include <nlohmann/json.hpp>

#include "agent/cluster/slots.h"
#include "agent/control/controller.h"
#include "agent/module/cluster_half.h"
#include "agent/podstate/writes.h"

namespace spillway::cluster {
namespace {

class SlotsHalf final : public module::ClusterHalf {
 public:
  explicit SlotsHalf(const module::ClusterContext& context) : context_(context) {}

  void ApplyConfig(const config::Snapshot&) override {}

  absl::Status Start() override {
    controller_.emplace(*context_.health,
                        control::Description{.module = "slots", .name = "slot-labels"}, queue_, 1,
                        [this](const std::string&) { return Label(); });
    subscription_ = context_.pods->Subscribe([this](const PodPtr& before, const PodPtr& after) {
      if ((after ? after : before)->metadata().namespace_() == context_.ns)
        queue_.Add("the replicas");
    });
    return absl::OkStatus();
  }

  void Stop() override {
    subscription_.reset();
    controller_.reset();
  }

 private:
  control::Result Label() const {
    absl::Status status;
    for (const auto& [pod, slot] : AssignSlots(context_.pods->List(context_.ns))) {
      // If the other replica's write came first, this is decided again.
      status.Update(podstate::UnlessOutdated(
          context_.client->Patch(podstate::PathOf(*pod), kube::kMergePatch,
                                 {{"metadata",
                                   {{"resourceVersion", pod->metadata().resourceversion()},
                                    {"labels", {{kSlotLabel, slot}}}}}})));
    }
    return {status, absl::Seconds(1)};
  }

  const module::ClusterContext context_;
  kube::WorkQueue queue_{{.first = absl::Seconds(1), .limit = absl::Seconds(1)}};
  std::optional<control::Controller> controller_;
  kube::Subscription subscription_;
};

const module::ClusterHalfRegistration kRegistration("slots",
                                                    [](const module::ClusterContext& context) {
                                                      return std::make_unique<SlotsHalf>(context);
                                                    });

}  // namespace
}  // namespace spillway::cluster
