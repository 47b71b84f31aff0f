#include "test/bench/race/api_meter.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/substitute.h>

#include "sdk/status_macros.h"
#include "test/e2e/support/cluster.h"

namespace spillway::bench {

absl::Status StartApiMeter() {
  constexpr char kSchema[] = R"(---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: $0-$1}
spec:
  matchingPrecedence: 50
  priorityLevelConfiguration: {name: workload-low}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {namespace: spillway-system, name: spillway-$0}}
      resourceRules:
        - {verbs: [$2], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
)";
  std::string yaml;
  for (const char* component : {"agent", "cluster"}) {
    absl::SubstituteAndAppend(&yaml, kSchema, component, "reads", "get, list, watch");
    absl::SubstituteAndAppend(&yaml, kSchema, component, "writes",
                              "create, update, patch, delete, deletecollection");
  }
  return e2e::Apply(yaml);
}

Requests RequestsOf(const std::string& component) {
  const std::string metrics = e2e::Api().Get("/metrics").body;
  const auto count = [&](const char* verbs) {
    const std::string series = absl::StrCat(
        "apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"", component, "-", verbs);
    for (const absl::string_view line : absl::StrSplit(metrics, '\n')) {
      if (absl::StartsWith(line, series))
        return std::stoi(std::string(line.substr(line.rfind(' '))));
    }
    return 0;
  };
  return {count("reads"), count("writes")};
}

}  // namespace spillway::bench
