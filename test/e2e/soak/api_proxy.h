#pragma once

#include <optional>
#include <string>

#include "test/support/support.h"

namespace spillway::soak {

// An HAProxy between the lab's pods and the API server, which can spoil their requests. The nodes
// and the test itself do not go through it.
class ApiProxy {
 public:
  ApiProxy();

  // While a mode is on:
  //   "429", "500"  half of all requests get that answer;
  //   "expire"      watches ask for a version that the API server has long forgotten.
  void Set(const std::string& mode, bool on) const;
  // Answers 401 from now on to the token with this SHA-256.
  void Revoke(const std::string& digest) const;
  // Ends every watch and every request under way.
  void CutConnections() const;
  // How many requests a mode, or "revoked", has spoilt.
  int Spoilt(const std::string& mode) const;

 private:
  std::string Send(const std::string& command) const;

  test::TempDir dir_;
  std::optional<test::Process> process_;
};

}  // namespace spillway::soak
