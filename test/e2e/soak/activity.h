// Work for Spillway's modules, each piece with the checks on it. None takes Spillway's word.
#pragma once

#include <memory>
#include <set>
#include <stop_token>
#include <string>

#include "test/e2e/soak/logbook.h"
#include "test/e2e/soak/stage.h"
#include "test/e2e/traffic/site/site.h"

namespace spillway::soak {

class Activity {
 public:
  virtual ~Activity() = default;

  // One piece of work. It is called again and again, on a thread of its own.
  virtual void Work(const std::stop_token& stop) = 0;
  // Called twice a second.
  virtual void Check() {}
  // What Spillway has yet to finish, each under a name that lasts as long as it does. Thread-safe.
  virtual std::set<std::string> Unfinished() = 0;
  // Whether Spillway has seen each kind of work through at least once.
  virtual bool Exercised() const = 0;
};

// Leaks one pod after another, on each node in turn, beside bystanders that are over their
// requests.
std::unique_ptr<Activity> NewLeaks(Stage& stage, Logbook& logbook);
inline constexpr char kLeakNamespace[] = "leaks";

// Plants leaks among node1's host-local files and in a Spiderpool pool, beside addresses in use.
std::unique_ptr<Activity> NewAddresses(Stage& stage, Logbook& logbook);

// Four pods that die at once on SIGTERM, behind HAProxy and under load. Three must stay in service.
// A Deployment's are evicted as fast as their budget allows; a RollingSet rolls without a pause.
class Shop : public Activity {
 public:
  static constexpr int kReplicas = 4;

  Shop(Stage& stage, Logbook& logbook, const std::string& kind);
  ~Shop() override;

  void Work(const std::stop_token& stop) override;
  std::set<std::string> Unfinished() override;
  bool Exercised() const override;

  const e2e::Site& site() const { return site_; }
  // HAProxy has a server to send to.
  bool Served() const;
  // Ends the load, and judges its failures.
  void Close();

  // For a RollingSet: changes the image, or every third time the environment, which replaces pods.
  bool StartRollout();
  bool RolledOut() const;

 private:
  void CheckBudget();

  Stage& stage_;
  Logbook& logbook_;
  const std::string kind_;
  const e2e::Site site_;
  std::optional<e2e::Load> load_;
  int turn_ = 0;
  std::set<std::string> in_service_;  // Only the subscription touches it.
  kube::Subscription subscription_;
};

}  // namespace spillway::soak
