// The DELETE and Eviction webhooks. Any replica serves them.
#pragma once

#include <functional>

#include "agent/drain/budget.h"
#include "agent/drain/decision.h"
#include "agent/drain/holds.h"
#include "agent/drain/isolation.h"

namespace spillway::drain {

// Thread-safe.
class Interceptor {
 public:
  // All of it outlives the interceptor.
  struct Sources {
    module::ClusterContext context;
    const traffic::ClusterTraffic* traffic;
    const kube::Cache<Budget>* budgets;
    const kube::Cache<NetworkPolicy>* policies;
    std::function<traffic::DrainConfig()> config;
  };

  explicit Interceptor(Sources sources);

  // Does not block. Most reviews that change nothing are answered from the caches.
  void Review(const module::Admission& admission, const module::Answer& answer);

 private:
  // One review on its way through the table.
  struct Case {
    Attempt attempt;
    PodPtr pod;
    traffic::DrainConfig config;
    module::Answer answer;
    std::string path;  // The pod's.
  };

  // Answers, or arranges to, and returns true; unless a drain must begin.
  bool AnswerUnlessNew(const Case& review);
  void Delay(const Case& review);
  // Outlasts conflicts and passing faults of the API server, and always answers.
  void Begin(Case review, bool reread);
  // Either answers, or isolates the pod and goes on as for a repeat. Aborted on a conflict.
  absl::Status TryToBegin(Case& review);
  // The same from the top of the table, on the API server's copy of the pod.
  absl::Status TryAfresh(Case& review);
  absl::StatusOr<Ties> FindTies(const Case& review, const Budgets& budgets) const;
  absl::Status Isolate(Case& review, const std::vector<std::string>& remove) const;
  void Skip(const Case& review, const char* label, absl::string_view why) const;

  const Sources sources_;
  const module::ClusterContext& context_ = sources_.context;
  Holds holds_;
  kube::Subscription budget_changes_;
};

}  // namespace spillway::drain
