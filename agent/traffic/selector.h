#pragma once

#include <string>
#include <vector>

#include "agent/kube/json.h"
#include "agent/podstate/drain_state.h"

namespace spillway::traffic {

using podstate::Labels;

// A Kubernetes label selector. A default-constructed one matches nothing.
class Selector {
 public:
  // A LabelSelector: null matches nothing, and {} everything.
  static Selector FromJson(const kube::Json& json);
  // A Service's: an empty one matches nothing.
  static Selector FromMap(const Labels& labels);

  bool Matches(const Labels& labels) const;

 private:
  struct Requirement {
    std::string key;
    std::string op;
    std::vector<std::string> values;
  };

  bool present_ = false;
  std::vector<Requirement> requirements_;
};

}  // namespace spillway::traffic
