#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <string>

#include "agent/ipgc/brake.h"
#include "agent/ipgc/config.h"
#include "agent/ipgc/look.h"
#include "agent/ipgc/report.h"
#include "agent/ipgc/store.h"

namespace spillway::ipgc {

// Judges and frees the reservations of one of the node's own networks, whose owners are sandboxes.
// A pass is Read, then a look, then Observe and Settle. Not thread-safe.
class NetworkCollector {
 public:
  NetworkCollector(PoolId id, Observer& observer);

  // Reading before the look matters: whatever was reserved by then has had time to be listed.
  void Read(Store& store);

  // Must be given every look, in a pass or not, so that proof rests on successive ones.
  void Observe(const Look& look, const Config& config);

  // Frees what is proven gone, unless this is a dry run.
  void Settle(Store& store, const Look& look, const Config& config);

  // Exempts the present suspects from the brake.
  void LiftBrake();

  // Whether a suspect lacks only a look.
  bool awaits_proof() const { return awaits_proof_; }
  // When the next reservation that nothing holds stops being too young.
  absl::Time next_of_age() const { return next_of_age_; }
  const PoolReport& report() const { return report_; }

 private:
  struct Suspect {
    Reservation reservation;
    Absence absence;
  };

  Finding Judge(const Reservation& reservation, const Look& look, const Config& config,
                std::map<Address, Suspect>& previous);
  void ApplyBrake(const Config& config);
  void Release(Store& store);
  void Complain(const std::string& problem);

  Observer& observer_;
  absl::StatusOr<std::shared_ptr<const Listing>> listing_;
  std::map<Address, Suspect> suspects_;
  Brake brake_;
  PoolReport report_;
  bool awaits_proof_ = false;
  absl::Time next_of_age_ = absl::InfiniteFuture();
};

}  // namespace spillway::ipgc
