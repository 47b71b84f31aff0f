// RollingSet's cluster half: the webhook, the controller, and the steps of absent agents.
#include "agent/module/cluster_half.h"

#include <absl/strings/str_cat.h>

#include <atomic>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "agent/kube/informer.h"
#include "agent/module/guarded.h"
#include "agent/rollingset/admission.h"
#include "agent/rollingset/controller.h"
#include "agent/rollingset/keys.h"
#include "agent/rollingset/updater.h"

namespace spillway::rollingset {
namespace {

class ClusterHalf final : public module::ClusterHalf {
 public:
  explicit ClusterHalf(module::ClusterContext context) : context_(std::move(context)) {}

  void ApplyConfig(const config::Snapshot& config) override {
    settings_.Set({config.Get<Config>(), config.Get<traffic::DrainConfig>()});
    config_changed_ = true;
  }

  void Lead(kube::Term& term) override {
    LearnOwnImage(term);
    // Without the CRD this stays empty, and keeps trying.
    const kube::Informer<Set> sets(term, {.resource = kSets}, kube::FromJson<Set>(ParseSet));
    Updater takeover({.client = &term,
                      .pods = context_.pods,
                      .events = context_.events,
                      .health = context_.health,
                      .settings = [this] { return settings_.Get(); },
                      .has_agent =
                          [this](const std::string& node) {
                            return context_.spillway_nodes->Get(node) != nullptr;
                          }});
    Controller controller({&term, &sets, context_.pods, context_.events, context_.metrics,
                           context_.health, [this] { return CurrentConfig(); }});
    while (kube::SleepFor(absl::Seconds(1), term.stop_token())) {
      LearnOwnImage(term);
      notes_.Set(Summarize(sets));
      if (!config_changed_.exchange(false)) continue;
      takeover.SyncAll();
      controller.SyncAll();
    }
    notes_.Set({});
  }

  std::map<std::string, module::Webhook> Webhooks() override {
    // By name, for a secret path: the dry run is made with our own rights.
    return {{"rollingsets.spillway.dev",
             [this](const module::Admission& admission, module::Answer answer) {
               context_.defer([this, admission, answer = std::move(answer)] {
                 const std::string why =
                     WhyRefused(*context_.client, kube::At(*admission.json, "object"),
                                kube::At(*admission.json, "oldObject"), CurrentConfig());
                 answer({.code = why.empty() ? 0 : 400, .message = why, .reason = "BadRequest"});
               });
             }}};
  }

  std::vector<module::Note> Status() const override { return notes_.Get(); }

 private:
  static std::vector<module::Note> Summarize(const kube::Cache<Set>& sets) {
    std::vector<module::Note> notes;
    for (const auto& set : sets.List()) {
      const Condition& progress = set->status.progressing;
      if (progress.status != "False") continue;
      notes.push_back(
          {absl::StrCat(set->ns, "/", set->name, ": ", progress.reason, ": ", progress.message),
           true});
    }
    return notes;
  }

  // The host's cache keeps the images of RollingSets' pods alone.
  void LearnOwnImage(kube::Client& client) {
    const char* name = std::getenv("POD_NAME");
    if (!name || !context_.pods->Get(context_.ns, name) || !own_image_.Get().empty()) return;
    const absl::StatusOr<Pod> self =
        kube::Decode<Pod>(client.Get(kube::kPods.Path(context_.ns, name), kube::kProtobuf));
    if (self.ok() && !self->spec().containers().empty())
      own_image_.Set(self->spec().containers(0).image());
  }

  Config CurrentConfig() const {
    Config config = settings_.Get().config;
    if (config.hold_image.empty()) config.hold_image = own_image_.Get();
    return config;
  }

  const module::ClusterContext context_;
  module::Guarded<Settings> settings_;
  module::Guarded<std::string> own_image_;
  std::atomic<bool> config_changed_ = false;
  module::Guarded<std::vector<module::Note>> notes_;
};

const module::ClusterHalfRegistration kRegistration("rollingset",
                                                    [](const module::ClusterContext& context) {
                                                      return std::make_unique<ClusterHalf>(context);
                                                    });

}  // namespace
}  // namespace spillway::rollingset
