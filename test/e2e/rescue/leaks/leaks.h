// Workloads that meet their own limits, under Spillway or under what one would use without it.
#pragma once

#include <string>
#include <vector>

#include "agent/incident/stored.h"
#include "test/e2e/traffic/site/site.h"

namespace spillway::e2e {

enum class Keeper {
  kNobody,
  // Evicts each pod that it finds above 90% of its limit, once a minute.
  kLoop,
  kSpillway,
};

// Request and limit are equal, and the application is graceful. No namespace opts in to drain.
struct LeakingService {
  Keeper keeper = Keeper::kSpillway;
  std::string kind = "Deployment";
  int replicas = 1;
  // With more than one replica there is a budget of maxUnavailable: 1.
  int limit_mib = 256;
  int mib_per_second = 3;
  // How many runs of each replica are to end.
  int lifetimes = 10;
};

struct Harm {
  std::string ns;
  int runs_ended = 0;
  int oom_kills = 0;
  // The fewest replicas that were Ready at once.
  int least_ready = 0;
  // When that was, and the pods' states.
  std::string at_least_ready;
  // Of four kept connections. Empty for a Job.
  Tally tally;
  bool finished = false;
  absl::Duration took;
};

// Several may run at once, each on its own thread.
Harm RunLeakingService(const LeakingService& service);
// It takes 130% of its limit at 3 MiB/s, and has one try.
Harm RunHungryJob(Keeper keeper, int limit_mib);

// The keys of a container of test/lab/web.c, in flow style. `env` is more of its variables.
std::string Leaking(int limit_mib, int mib_per_second, const std::string& env = "");
std::vector<incident::Spec> IncidentsOf(const std::string& ns);

}  // namespace spillway::e2e
