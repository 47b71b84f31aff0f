// All five modules at work, with every invariant checked from construction to Finish.
#pragma once

#include <thread>

#include "test/e2e/soak/activity.h"
#include "test/e2e/soak/audit.h"
#include "test/e2e/soak/processes.h"

namespace spillway::soak {

class Run {
 public:
  Run();

  void StartWork();
  // Waits until each module has done its work at least once, and lets the present pieces end.
  void StopWork();
  // Waits for at most `limit` until nothing is left unfinished, and makes the last checks.
  void Finish(absl::Duration limit = kPatience);
  // Fails the test on any breach, and then keeps the logs.
  void ExpectNoBreach() const;

  Stage& stage = Stage::Get();
  Logbook logbook;
  Shop deployment{stage, logbook, "Deployment"};
  Shop rollingset{stage, logbook, "RollingSet"};

 private:
  void Watch(const std::stop_token& stop);
  void Sample();
  std::set<std::string> Unfinished();

  const std::unique_ptr<Activity> leaks_ = NewLeaks(stage, logbook);
  const std::unique_ptr<Activity> addresses_ = NewAddresses(stage, logbook);
  const std::vector<Activity*> activities_ = {&deployment, &rollingset, leaks_.get(),
                                              addresses_.get()};
  Auditor auditor_{logbook};
  std::map<std::string, std::vector<Usage>> usage_;
  std::jthread watcher_;
  std::vector<std::jthread> workers_;
};

}  // namespace spillway::soak
