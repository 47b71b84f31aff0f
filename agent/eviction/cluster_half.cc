// Joins the eviction module to the cluster component. The leader tells each node which of its
// workloads have leaked elsewhere, and every replica extends tolerations.
#include "agent/module/cluster_half.h"

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "agent/control/controller.h"
#include "agent/eviction/fleet.h"
#include "agent/eviction/tolerations.h"
#include "agent/module/guarded.h"

namespace spillway::eviction {
namespace {

using kube::Json;
using CountsByNode = std::map<std::string, LeakCounts>;

class ClusterHalf final : public module::ClusterHalf {
 public:
  explicit ClusterHalf(module::ClusterContext context) : context_(std::move(context)) {}

  void ApplyConfig(const config::Snapshot& snapshot) override {
    const EvictionConfig& config = snapshot.Get<EvictionConfig>();
    taint_prefix_.Set(config.taint_prefix);
    named_after_.Set(config.repeated_leaks.after);
  }

  std::map<std::string, module::Webhook> Webhooks() override {
    return {{"/pods/tolerations",
             [this](const module::Admission& admission, const module::Answer& answer) {
               answer({.json_patch = TolerationsPatch(kube::At(*admission.json, "object"),
                                                      taint_prefix_.Get())});
             }}};
  }

  void Lead(kube::Term& term) override {
    module::Guarded<std::shared_ptr<const CountsByNode>> told;
    const auto patch_for = [&](const Json& node) {
      const auto all = told.Get();
      const auto own = all->find(kube::Text(node, "metadata.name"));
      return LeaksPatch(node, own == all->end() ? LeakCounts() : own->second, absl::Now());
    };
    kube::WorkQueue queue({absl::Seconds(1), absl::Minutes(1)});
    const control::Controller controller(
        *context_.health, {.module = "eviction", .name = "leak-counts"}, queue, 2,
        [&](const std::string& name) {
          const auto node = context_.spillway_nodes->Get(name);
          const Json patch = node ? patch_for(*node) : Json();
          if (patch.is_null()) return absl::OkStatus();
          const kube::Response response =
              term.Patch(kube::kSpillwayNodes.Path("", name), kube::kMergePatch, patch);
          return response.Gone() ? absl::OkStatus() : response.status();
        });
    do {
      const CountsByNode reports = Reports();
      told.Set(std::make_shared<CountsByNode>(
          LeaksElsewhere(reports, PodsNear(reports), named_after_.Get())));
      for (const auto& node : context_.spillway_nodes->List()) {
        const std::string name = kube::Text(*node, "metadata.name");
        if (!patch_for(*node).is_null() && queue.Failures(name) == 0) queue.Add(name);
      }
    } while (kube::SleepFor(absl::Seconds(1), term.stop_token()));
  }

  std::vector<module::Note> Status() const override {
    std::map<std::string, std::pair<int64_t, int>> totals;
    for (const auto& [node, counts] : Reports()) {
      for (const auto& [revision, stops] : counts) {
        totals[revision].first += stops;
        ++totals[revision].second;
      }
    }
    std::vector<module::Note> notes;
    for (const auto& [revision, total] : totals) {
      const auto [stops, nodes] = total;
      if (stops < named_after_.Get()) continue;
      notes.push_back({absl::StrCat(WorkloadOfRevision(revision), " keeps leaking: stopped ", stops,
                                    " times on ", nodes, nodes == 1 ? " node" : " nodes")});
    }
    return notes;
  }

 private:
  CountsByNode Reports() const {
    CountsByNode reports;
    for (const auto& node : context_.spillway_nodes->List()) {
      LeakCounts counts = ReadLeaks(*node, "status.leaks");
      if (!counts.empty()) reports[kube::Text(*node, "metadata.name")] = std::move(counts);
    }
    return reports;
  }

  // The pods of the namespaces that the reports name.
  std::vector<PodPtr> PodsNear(const CountsByNode& reports) const {
    std::set<std::string> namespaces;
    for (const auto& [node, counts] : reports) {
      for (const auto& [revision, stops] : counts) {
        namespaces.insert(revision.substr(0, revision.find('/')));
      }
    }
    namespaces.erase("");
    std::vector<PodPtr> pods;
    for (const std::string& ns : namespaces) {
      for (PodPtr& pod : context_.pods->List(ns)) pods.push_back(std::move(pod));
    }
    return pods;
  }

  const module::ClusterContext context_;
  module::Guarded<std::string> taint_prefix_;
  module::Guarded<int> named_after_;
};

const module::ClusterHalfRegistration kRegistration("eviction",
                                                    [](const module::ClusterContext& context) {
                                                      return std::make_unique<ClusterHalf>(context);
                                                    });

}  // namespace
}  // namespace spillway::eviction
