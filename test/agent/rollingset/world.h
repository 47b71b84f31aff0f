// A small cluster in simulated time, around the real roster, planner, status and node steps.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <random>

#include "agent/rollingset/roster.h"
#include "agent/rollingset/status.h"
#include "agent/rollingset/step.h"

namespace spillway::rollingset {

// A valid set named "web". The image "missing" cannot be pulled, "private" only by kubelet, and
// "crash" never runs for long.
kube::Json SetJson(int replicas, const std::string& image = "nginx");

struct Faults {
  int max_lag = 0;          // Of the leader's watch, in seconds.
  int failed_writes = 0;    // In 100. Half of them happen all the same.
  int leader_restarts = 0;  // In 100 seconds.
  int agent_pauses = 0;     // In 100 steps.
};

// Every action is checked against the floor and the ceiling as they truly are.
class World {
 public:
  explicit World(kube::Json set, unsigned seed = 1);

  // A merge patch of the spec.
  void Edit(const kube::Json& patch);
  void SetImage(const std::string& image);
  void Run(int seconds);
  // Until the set reports completion and no pod is leaving.
  [[nodiscard]] bool Converge(int seconds = 3000);

  const Status& status() const { return set_.status; }
  std::vector<Member> Pods() const;
  int Count(const std::string& image) const;
  std::set<std::string> Names() const;
  int Available() const;
  void ResetExtremes();

  Faults faults;
  int shutdown_seconds = 2;
  bool refuse_resizes = false;
  traffic::DrainConfig drain = {.settle = absl::Seconds(2)};
  int most_pods = 0;
  int least_available = 0;
  int restarts = 0;
  int writes = 0;

 private:
  struct News {
    absl::Time due;
    PodPtr pod;
    bool gone;
  };
  struct Slot {
    PodPtr pod;
    Member digest;
    absl::Time ends_at = absl::InfiniteFuture();
  };

  bool Chance(int percent) { return static_cast<int>(random_() % 100) < percent; }
  void Store(Pod pod);
  void Tell(const PodPtr& pod, bool gone);
  void Lead();
  void Send(const Action& action);
  // Null if a precondition fails.
  PodPtr Execute(const Action& action, const std::string& name);
  void CheckedExecute(const Action& action, const std::string& name, PodPtr& result);
  int Active() const;
  void RunAgent(Pod pod);
  void RunKubelet(Pod pod);

  kube::Json json_;
  Set set_;
  Config config_;
  Templates templates_;
  std::mt19937 random_;
  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
  uint64_t version_ = 0;
  std::map<std::string, Slot> pods_;
  std::deque<News> watch_;
  Roster roster_;
};

}  // namespace spillway::rollingset
