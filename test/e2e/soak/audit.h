// Checks on the API server's own record of what Spillway wrote.
#pragma once

#include <absl/time/clock.h>

#include <fstream>
#include <string>
#include <vector>

#include "agent/kube/json.h"
#include "test/e2e/soak/logbook.h"

namespace spillway::soak {

inline constexpr char kAuditLog[] = "/var/log/audit.log";
// The only pods that an agent has cause to evict.
inline constexpr char kLeakerPrefix[] = "leaker-";

// Finds an agent that evicts any other pod, and a replica that makes a leader's write after the
// other has taken the Lease.
class Auditor {
 public:
  explicit Auditor(Logbook& logbook) : logbook_(logbook) {}

  // Takes the log's entries, in its order.
  void Read(const kube::Json& entry);
  // Judges the writes so far. The Lease's timeline must be whole up to `until`.
  void Judge(absl::Time until);
  // Both, on what kAuditLog has gained.
  void CatchUp(absl::Time until);

 private:
  struct Write {
    std::string pod;
    absl::Time received;
    absl::Time done;
    std::string what;
  };

  Logbook& logbook_;
  const absl::Time since_ = absl::Now();  // Earlier writes are another run's.
  std::vector<Write> claims_;             // Acquisitions and renewals.
  std::vector<Write> unjudged_;
  std::ifstream log_;
  std::string line_;
};

}  // namespace spillway::soak
