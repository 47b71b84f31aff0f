#include "agent/module/cluster_half.h"

namespace spillway::module {

std::map<std::string, ClusterHalfFactory>& RegisteredClusterHalves() {
  static auto* const kHalves = new std::map<std::string, ClusterHalfFactory>;
  return *kHalves;
}

}  // namespace spillway::module
