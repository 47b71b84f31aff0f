#include "agent/module/node_half.h"

namespace spillway::module {

std::map<std::string, NodeHalfFactory>& RegisteredNodeHalves() {
  static auto* const kHalves = new std::map<std::string, NodeHalfFactory>;
  return *kHalves;
}

}  // namespace spillway::module
