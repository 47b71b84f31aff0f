// The real census, plugins and arbiter on a described machine, with no thread and a clock that the
// test turns.
#pragma once

#include "agent/base/metrics_registry.h"
#include "agent/eviction/decide/arbiter.h"
#include "agent/eviction/decide/taints.h"
#include "test/machine/machine.h"

namespace spillway::eviction {

// `yaml` is the body of the `eviction` section.
EvictionConfig ConfigOf(const std::string& yaml);

class Simulation : public testing::Test, private sdk::Host {
 protected:
  // Calls `each_step`, then lets the agent look and act, every `step` for `duration`.
  void Run(
      absl::Duration duration, const std::function<void()>& each_step = [] {},
      absl::Duration step = absl::Milliseconds(250));
  // The next step has a new agent, which has only what the last one wrote down.
  void RestartAgent(bool forget = false);
  // Standalone mode's news that the pod's processes have ended, so that it may run again.
  void EndEviction(const std::string& name);
  bool HasNotice(const std::string& reason, const std::string& text = "") const;

  test::Machine machine;
  EvictionConfig config = ConfigOf("{}");
  std::string plugin_name = "memory-pressure-eviction-plugin";
  // Facts of the node may be set here.
  sdk::NodeView view;
  std::function<Reply(const Removal&)> api = [](const Removal&) {
    return Reply{Reply::Kind::kEvicted};
  };
  // Whether a pod goes as soon as its eviction is accepted.
  bool victims_leave = true;
  // Whether a kill frees the pod's memory at once.
  bool victims_exit = true;
  // By UID, beside the arbiter's own.
  absl::flat_hash_map<std::string, sdk::Flight> other_flights;

  // The names of the pods, in order.
  std::vector<std::string> evicted;
  std::vector<std::string> killed;
  std::vector<Removal> requests;
  std::vector<Ruling> rulings;
  std::vector<Notice> notices;
  std::set<Taint> taints;
  std::set<Taint> taints_ever;
  std::set<std::string> warnings;
  sdk::Report report;
  MetricsRegistry metrics;
  absl::Time now = absl::FromUnixSeconds(1'000'000);

 private:
  absl::Time Now() override { return now; }
  const sdk::NodeView& View() override { return view; }
  kernel::Source& Kernel() override { return *source_; }
  Metrics& GetMetrics() override { return metrics; }
  bool Live() override { return true; }
  void Wake() override { woken_ = true; }

  void Step();
  void Round(Actions& actions);

  std::unique_ptr<kernel::Source> source_;
  std::optional<CensusTaker> taker_;
  std::unique_ptr<sdk::Builtin> plugin_;
  sdk::ThresholdAsker asker_;
  Arbiter arbiter_;
  ConditionLedger conditions_;
  std::string learned_;
  bool woken_ = false;
  absl::Time last_round_ = absl::InfinitePast();
};

}  // namespace spillway::eviction
