#include "agent/rollingset/convert/manifest_text.h"

#include <absl/strings/str_replace.h>

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "test/support/support.h"

namespace spillway::rollingset {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string Convert(const std::string& text, const Direction& direction = kToRollingSet,
                    const std::set<std::string>& names = {}) {
  const auto converted = ConvertText(text, "f", direction, names);
  return converted.ok() ? converted->text : test::ErrorOf(converted);
}

// $V and $K are what must change.
std::string As(const WorkloadKind& kind, const std::string& text) {
  return absl::StrReplaceAll(text, {{"$V", kind.api_version}, {"$K", kind.name}});
}

TEST(ConvertText, ChangesOnlyTheKindAndWhatRefersToItInEitherDirection) {
  const std::string chart = R"(---
# Source: café 😀, a Deployment of apps/v1
apiVersion: "$V"   # quoted
kind: !!str $K
metadata: {name: web, labels: &labels {app: web}}
spec:
  template:
    metadata: {labels: *labels}
    spec: {a: 0644, b: 1e3, c: "010", d: yes, e: 0.50, f: 'a && b > c', g: ~}
status: {}
---
---
kind: ConfigMap
data:
  file: |
    apiVersion: apps/v1
    kind: Deployment
---
{apiVersion: example.com/v1, kind: Deployment, metadata: {name: web}}
---
kind: HorizontalPodAutoscaler
spec: {scaleTargetRef: {kind: '$K', name: web, apiVersion: $V}}
---
kind: HorizontalPodAutoscaler
spec: {scaleTargetRef: {kind: StatefulSet, name: web, apiVersion: apps/v1}}
...
)";
  const std::vector<std::string> texts = {
      chart, absl::StrReplaceAll(chart, {{"\n", "\r\n"}}),
      R"({"kind":"List","items":[{"a":"\ud83d\ude00 é\/","n":1.0,"kind":"$K","apiVersion":"$V"}]})",
      "[{\n\t\"apiVersion\": \"$V\",\n\t\"kind\": \"$K\"\n}]"};
  for (const std::string& text : texts) {
    EXPECT_EQ(Convert(As(kDeployment, text)), As(kRollingSet, text));
    EXPECT_EQ(Convert("\xEF\xBB\xBF" + As(kDeployment, text)), As(kRollingSet, text));
    EXPECT_EQ(Convert(As(kRollingSet, text), kToDeployment), As(kDeployment, text));
    EXPECT_EQ(Convert(As(kRollingSet, text)), As(kRollingSet, text));
  }
}

TEST(ConvertText, DropsWhatTheApiServerAddedAndWhatADeploymentLacks) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"(kind: List
items:
- status:
    replicas: 1
  apiVersion: $V
  kind: $K
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"a": 1}
      team: a
    finalizers:
    - spillway.dev/smooth-deletion
    # stays
    name: web
    uid: "1"
  spec:
    strategy:
      rollingUpdate: {maxSurge: 25%}
      type: Recreate
      updatePolicy: Recreate  # goes
    latestVersionRatio: 100)",
       R"(kind: List
items:
- apiVersion: $V
  kind: $K
  metadata:
    annotations:
      team: a
    # stays
    name: web
  spec:
    strategy:
      type: Recreate
)"},
      {R"({"apiVersion": "$V", "kind": "$K", "metadata": {"generation": 1, "name": "web", "resourceVersion": "1", "uid": "1"}, "spec": {"standby": {}, "strategy": {"restartAnnotations": []}}, "status": {"a": [1]}})",
       R"({"apiVersion": "$V", "kind": "$K", "metadata": {"name": "web"}, "spec": {}})"}};
  for (const auto& [set, deployment] : cases)
    EXPECT_EQ(Convert(As(kRollingSet, set), kToDeployment), As(kDeployment, deployment));

  const std::string lossy =
      "apiVersion: $V\nkind: $K\nspec:\n  standby: {hot: 1}\n  latestVersionRatio: 100\n";
  EXPECT_THAT(ConvertText(As(kRollingSet, lossy), "f", kToDeployment).value().notes,
              ElementsAre(HasSubstr("f:4: standby is dropped")));
}

TEST(ConvertText, AnAutoscalerFollowsOnlyAWorkloadThatIsBesideItOrNamed) {
  const std::string keda =
      "kind: ScaledObject\nmetadata: {namespace: a}\nspec:\n  scaleTargetRef:\n";
  const std::string alone = keda + "    name: web\n";
  EXPECT_EQ(Convert(alone), alone);
  EXPECT_THAT(ConvertText(alone, "f", kToRollingSet).value().notes[0], HasSubstr("give that name"));
  EXPECT_EQ(Convert(alone, kToRollingSet, {"web"}),
            As(kRollingSet, keda + "    apiVersion: $V\n    kind: $K\n    name: web\n"));

  const std::string other = "---\n{apiVersion: $V, kind: $K, metadata: {name: web, namespace: b}}";
  EXPECT_EQ(Convert(alone + As(kDeployment, other)), alone + As(kRollingSet, other));
  const std::string api = "{apiVersion: $V, kind: $K, metadata: {name: api}}\n";
  EXPECT_EQ(Convert(As(kDeployment, api + other), kToRollingSet, {"api"}),
            As(kRollingSet, api) + As(kDeployment, other));
}

TEST(ConvertText, JsonObjectsOneAfterAnotherBecomeAList) {
  const std::string object = R"({"apiVersion": "$V", "kind": "$K"})";
  for (const std::string end : {"\n", "\r\n"}) {
    EXPECT_EQ(Convert(As(kDeployment, object + end + object + end)),
              As(kRollingSet, R"({"apiVersion": "v1", "kind": "List", "items": [)" + object + "," +
                                  end + object + end + "]}\n"));
  }
}

TEST(ConvertText, ErrorsNameTheFileTheKeyAndTheRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"# nothing\n", "f: holds no object"},
      {"Release web has been upgraded.\n", "f:1: not a Kubernetes object"},
      {"replicaCount: 2\n", "f:1: kind is missing"},
      {"kind: DeploymentList\nitems: [{spec: {}}]\n", "f:2: the items of this DeploymentList"},
      {"kind: Deployment\napiVersion: extensions/v1beta1\n", "f:2: apiVersion of Deployment"},
      {"kind: Deployment\n", "is missing; write apps/v1"},
      {"apiVersion: apps/v1\nkind: deployment\n", "f:2: kind: write Deployment"},
      {"apiVersion: apps/v1\nkind: Deployment\nspec:\nreplicas: 1\n", "f:3: spec must hold keys"},
      {"kind: Deployment\nmetadata: {{ .Values.name }}\n", "not rendered"},
      {"apiVersion: &v apps/v1\nkind: Deployment\n---\nkind: StatefulSet\napiVersion: *v\n",
       "f:5: apiVersion shares a value"}};
  for (const auto& [text, error] : cases) EXPECT_THAT(Convert(text), HasSubstr(error));
  EXPECT_THAT(Convert("kind: Service", kToRollingSet, {"web"}),
              HasSubstr("f: no Deployment has metadata.name web"));
}

}  // namespace
}  // namespace spillway::rollingset
