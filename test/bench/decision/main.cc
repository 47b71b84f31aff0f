// One decision at the critical level, over 110 and 1,100 real cgroups, with nothing known
// beforehand: reading every pod, laying the blame and choosing. The peer only reads their files.
#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

#include "plugins/memory_pressure/config.h"
#include "plugins/memory_pressure/plugin.h"
#include "sdk/file.h"
#include "sdk/loop.h"
#include "sdk/round.h"
#include "sdk/status_macros.h"
#include "sdk/vetting.h"
#include "test/bench/support/results.h"
#include "test/hog/sandbox.h"
#include "test/machine/machine.h"

namespace spillway::bench {
namespace {

constexpr int kDecisions = 100;

class Node final : public sdk::Host {
 public:
  Node(test::Sandbox& box, sdk::Roster roster) : box_(box) {
    view_.roster = std::make_shared<sdk::Roster>(std::move(roster));
    view_.may_kill = true;
    view_.config = std::make_shared<memory::MemoryConfig>(
        memory::MemoryConfig{.hard = MiB(1000), .critical = MiB(1000)});
  }

  absl::Time Now() override { return now_; }
  const sdk::NodeView& View() override { return view_; }
  kernel::Source& Kernel() override { return box_.source(); }
  Metrics& GetMetrics() override { std::abort(); }
  void Wake() override {}

  absl::StatusOr<double> DecideMs() {
    now_ += absl::Seconds(1);
    plugin_->Poll();
    sdk::Answer answer;
    const absl::Time start = SteadyNow();
    sdk::AskForEvictions(*plugin_, offer_ ? *offer_ : offer_.emplace(MakeOffer(view_, true)),
                         answer);
    const absl::Duration took = SteadyNow() - start;
    if (answer.victims.size() != 1) return absl::InternalError("it did not choose the one hog");
    return absl::ToDoubleMilliseconds(took);
  }

  double ReadMs() {
    const absl::Time start = SteadyNow();
    for (const sdk::KnownPod& known : view_.roster->pods) {
      kernel::Reader(box_.source()).Memory(known.cgroup).IgnoreError();
    }
    return absl::ToDoubleMilliseconds(SteadyNow() - start);
  }

 private:
  test::Sandbox& box_;
  sdk::NodeView view_;
  std::optional<sdk::Offer> offer_;
  absl::Time now_ = SteadyNow();
  const std::unique_ptr<sdk::Builtin> plugin_ = memory::MakePlugin(*this);
};

absl::Status Run() {
  SPILLWAY_RETURN_IF_ERROR(test::Sandbox::Check());
  test::Sandbox box(GiB(1));
  // Each size has a parent of its own, since the kernel sums a parent's statistics on reading.
  std::vector<std::unique_ptr<Node>> nodes;
  const std::string hog = test::BuildHog(box.dir());
  for (const int pods : {110, 1100}) {
    const std::string parent = absl::StrCat("node", pods);
    sdk::Roster roster = {.synced = true, .pods_root = box.AddCgroup(parent)};
    box.Limit(parent, GiB(1));
    for (int i = 0; i < pods; ++i) {
      const std::string name = absl::StrCat("pod", i);
      roster.pods.push_back({.pod = std::make_shared<Pod>(test::MakePod({.name = name})),
                             .cgroup = box.AddCgroup(absl::StrCat(parent, "/", name))});
    }
    box.RunHog(parent + "/pod0", hog, 100, 0);
    nodes.push_back(std::make_unique<Node>(box, std::move(roster)));
  }
  std::vector<double> decide[2], read[2];
  for (int round = 0; round < kDecisions; ++round) {
    for (int size = 0; size < 2; ++size) {
      SPILLWAY_ASSIGN_OR_RETURN(decide[size].emplace_back(), nodes[size]->DecideMs());
      read[size].push_back(nodes[size]->ReadMs());
    }
  }
  for (int size = 0; size < 2; ++size) {
    Record("decision",
           {{"pods", nodes[size]->View().roster->pods.size()},
            {"decideMs", Spread(decide[size])},
            {"onlyReadingMs", Spread(read[size])},
            {"over110", Rounded(Quantile(decide[size], 0.5) / Quantile(decide[0], 0.5))}});
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main() { return spillway::bench::ExitCode(spillway::bench::Run()); }
