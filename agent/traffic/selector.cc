#include "agent/traffic/selector.h"

#include <absl/algorithm/container.h>

#include <nlohmann/json.hpp>

namespace spillway::traffic {

Selector Selector::FromJson(const kube::Json& json) {
  Selector selector = FromMap(kube::TextMap(json, "matchLabels"));
  selector.present_ = json.is_object();
  for (const kube::Json& expression : kube::Items(json, "matchExpressions")) {
    Requirement requirement = {kube::Text(expression, "key"), kube::Text(expression, "operator")};
    for (const kube::Json& value : kube::Items(expression, "values")) {
      if (value.is_string()) requirement.values.push_back(value);
    }
    selector.requirements_.push_back(std::move(requirement));
  }
  return selector;
}

Selector Selector::FromMap(const Labels& labels) {
  Selector selector;
  selector.present_ = !labels.empty();
  for (const auto& [key, value] : labels) selector.requirements_.push_back({key, "In", {value}});
  return selector;
}

bool Selector::Matches(const Labels& labels) const {
  return present_ && absl::c_all_of(requirements_, [&](const Requirement& requirement) {
           const auto label = labels.find(requirement.key);
           const bool exists = label != labels.end();
           const bool listed = exists && absl::c_linear_search(requirement.values, label->second);
           if (requirement.op == "In") return listed;
           if (requirement.op == "NotIn") return !listed;
           if (requirement.op == "Exists") return exists;
           return requirement.op == "DoesNotExist" && !exists;
         });
}

}  // namespace spillway::traffic
