#include "agent/config/snapshot.h"

namespace spillway::config {

std::vector<SectionType>& RegisteredSections() {
  static auto* const kSections = new std::vector<SectionType>;
  return *kSections;
}

}  // namespace spillway::config
