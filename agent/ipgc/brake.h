#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "agent/ipgc/config.h"
#include "agent/ipgc/report.h"

namespace spillway::ipgc {

// Stops release in one pool while implausibly much of it looks leaked.
class Brake {
 public:
  // Judges the pool anew, from its suspects and the number of all its reservations.
  void Update(std::span<const Reservation* const> suspects, size_t reservations,
              const BrakeConfig& config);

  bool engaged() const { return engaged_; }
  bool Stops(const Reservation& suspect) const { return engaged_ && !IsExempt(suspect); }

  // From now on this suspect is neither counted nor stopped.
  void Exempt(const Reservation& suspect) { exempt_.emplace(suspect.address, suspect.owner); }

  // The figures and the remedy, for an engaged brake.
  std::string Explain(const PoolId& id) const;

 private:
  bool IsExempt(const Reservation& suspect) const;

  std::set<std::pair<Address, std::string>> exempt_;
  bool engaged_ = false;
  size_t suspects_ = 0;
  size_t reservations_ = 0;
};

}  // namespace spillway::ipgc
