// The same edits, made to a Deployment and to its conversion, must give the same pods.
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/substitute.h>
#include <absl/time/clock.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "agent/base/http_server.h"
#include "agent/cluster/certificates.h"
#include "agent/rollingset/convert/manifest_text.h"
#include "agent/rollingset/convert/move_plan.h"
#include "sdk/quantity.h"
#include "sdk/status_macros.h"
#include "test/e2e/rollingset/convert/app.h"
#include "test/e2e/support/cluster.h"
#include "test/e2e/support/lab.h"

namespace spillway::e2e {
namespace {

using kube::Json;
using rollingset::kDeployment;
using rollingset::kRollingSet;
using rollingset::WorkloadKind;

constexpr kube::Resource kConfigMaps{"v1", "configmaps"};
constexpr absl::Duration kPatience = absl::Minutes(5);

// Each kind has the namespace of its own name, so that all other names can be the same.
kube::Response ApplyAs(const WorkloadKind& kind, const kube::Resource& resource,
                       const std::string& name, const std::string& yaml) {
  // As YAML, so that it is Kubernetes that reads each spelling of a number.
  return Api().Send({.method = "PATCH",
                     .path = resource.Path(kind.word, name) + "?fieldManager=test&force=true",
                     .body = yaml,
                     .content_type = "application/apply-patch+yaml",
                     .timeout = absl::Minutes(1)});
}

absl::Status ApplyToBoth(const App& app) {
  SPILLWAY_ASSIGN_OR_RETURN(
      const rollingset::ConvertedText set,
      rollingset::ConvertText(app.Deployment(), app.name, rollingset::kToRollingSet));
  for (const auto& [kind, yaml] :
       {std::pair(kDeployment, app.Deployment()), {kRollingSet, set.text}}) {
    SPILLWAY_RETURN_IF_ERROR(
        ApplyAs(kind, kConfigMaps, app.ConfigName(), app.ConfigMap()).status());
    SPILLWAY_RETURN_IF_ERROR(ApplyAs(kind, kind.resource, app.name, yaml).status());
  }
  return absl::OkStatus();
}

// What of a pod should not depend on its owner's kind.
Json Essence(const Json& pod) {
  Json essence = {{"spec", pod["spec"]}};
  essence["spec"].erase("readinessGates");
  for (const std::string map : {"labels", "annotations"}) {
    for (const auto& [key, value] : kube::TextMap(pod, "metadata." + map)) {
      if (key != "pod-template-hash" && !key.starts_with("spillway.dev/"))
        essence[map][key] = value;
    }
  }
  Json flat = essence.flatten();
  for (const auto& item : flat.items()) {
    if (!item.value().is_string()) continue;
    const std::string text = item.value();
    if (text.starts_with("kube-api-access-")) item.value() = "kube-api-access";
    // An amount that is only respelt is not written to the pod.
    if (item.key().ends_with("/cpu") || item.key().ends_with("/memory"))
      item.value() = ParseQuantity(text).value_or(-1);
  }
  return flat;
}

Json PodsOf(const WorkloadKind& kind, const App& app) {
  const std::string path =
      kube::WithQuery(kube::kPods.Collection(kind.word), "labelSelector", "app=" + app.name);
  return kube::Items(Api().Get(path).json(), "items");
}

// Fails until the rollout has ended, and every pod has printed the config that it read.
absl::StatusOr<Json> SettledPods(const WorkloadKind& kind, const App& app) {
  const auto unsettled = [&](const std::string& why) {
    return absl::UnavailableError(absl::StrCat(kind.name, ": ", why));
  };
  const Json workload = Api().Get(kind.resource.Path(kind.word, app.name)).json();
  if (const std::string why = rollingset::WhyUnavailable(workload); !why.empty())
    return unsettled(why + " " + kube::Dump(kube::At(workload, "status")));
  const Json pods = PodsOf(kind, app);
  if (std::ssize(pods) != app.replicas) return unsettled(absl::StrCat(pods.size(), " pods"));
  Json essences = Json::array();
  for (const Json& pod : pods) {
    const std::string name = kube::Text(pod, "metadata.name");
    if (app.meshed && kube::Text(kube::Items(pod, "spec.containers")[0], "name") != "injected")
      return unsettled(name + " has no injected container");
    const std::string log =
        Api().Get(kube::kPods.Path(kind.word, name, "log") + "?container=app", "*/*").body;
    if (log != app.Log()) return unsettled(absl::StrCat(name, " printed ", log, "not ", app.Log()));
    essences.push_back(Essence(pod));
  }
  return essences;
}

absl::Status Compare(const App& app) {
  SPILLWAY_ASSIGN_OR_RETURN(const Json of_set, SettledPods(kRollingSet, app));
  SPILLWAY_ASSIGN_OR_RETURN(const Json of_deployment, SettledPods(kDeployment, app));
  if (of_set == of_deployment) return absl::OkStatus();
  return absl::UnknownError("the set's pods differ by " + Json::diff(of_deployment, of_set).dump());
}

void RunSeed(int seed, size_t length) {
  const std::vector<Edit> edits = EditsFor(seed, length);
  std::string story = absl::StrCat("seed ", seed);
  for (const Edit& edit : edits) {
    absl::StrAppend(&story, "\n  ", edit.description, edit.settles ? "" : " (and at once)");
    absl::Status status = ApplyToBoth(edit.app);
    ASSERT_OK(status) << story << "\n" << edit.app.Deployment();
    if (!edit.settles) continue;
    const auto agree = [&] {
      // Looking more often would take the CPU from the pods.
      absl::SleepFor(absl::Milliseconds(1500));
      return (status = Compare(edit.app)).ok();
    };
    ASSERT_TRUE(WaitUntil(agree, kPatience)) << story << "\n" << status;
  }
  for (const WorkloadKind& kind : {kDeployment, kRollingSet})
    EXPECT_OK(Api().Delete(kind.resource.Path(kind.word, edits[0].app.name), {}).status());
  // Otherwise a busy kubelet falls ever further behind.
  EXPECT_TRUE(WaitUntil(
      [&] {
        absl::SleepFor(absl::Seconds(1));
        return PodsOf(kDeployment, edits[0].app).empty() &&
               PodsOf(kRollingSet, edits[0].app).empty();
      },
      kPatience))
      << story;
  std::printf("seed %d agrees\n", seed);
  std::fflush(stdout);
}

// As a service mesh does, it puts its container first.
void Inject(const HttpRequest& request, const HttpServer::Reply& reply) {
  const std::string patch = R"([{"op": "add", "path": "/spec/containers/0",
      "value": {"name": "injected", "image": "lab.local/pause:1"}}])";
  const Json response = {{"uid", kube::Text(kube::ParseJson(request.body), "request.uid")},
                         {"allowed", true},
                         {"patchType", "JSONPatch"},
                         {"patch", absl::Base64Escape(patch)}};
  reply({.body = kube::Dump({{"apiVersion", "admission.k8s.io/v1"},
                             {"kind", "AdmissionReview"},
                             {"response", response}}),
         .content_type = kube::kJson});
}

class Differential : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const std::string image : {"lab.local/busybox", "lab.local/pause"}) {
      const test::Outcome tagged = OnNode(
          "node1", {"ctr", "-n", "k8s.io", "images", "tag", "--force", image + ":1", image + ":2"});
      ASSERT_EQ(tagged.code, 0) << tagged.output;
    }
    const cluster::Certificates tls = cluster::Advance({}, "localhost", true, absl::Now()).value();
    injector_ = HttpServer::Start(
                    {.address = "127.0.0.1:0", .tls = true, .max_body_bytes = 1 << 20}, Inject)
                    .value();
    ASSERT_OK(injector_->SetCertificate(tls.serving.certificate, tls.serving.key));
    ASSERT_OK(Apply(absl::Substitute(R"(---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
 metadata: {name: injector}, webhooks: [{name: injector.example.com, sideEffects: None,
   admissionReviewVersions: [v1], clientConfig: {url: "https://localhost:$0", caBundle: "$1"},
   objectSelector: {matchLabels: {meshed: "true"}},
   rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]})",
                                     injector_->port(), absl::Base64Escape(tls.bundle))));
    for (const WorkloadKind& kind : {kDeployment, kRollingSet}) {
      if (!Api().Get(kube::kNamespaces.Path("", kind.word)).ok())
        ASSERT_OK(CreateNamespace(kind.word));
    }
    ASSERT_TRUE(WaitUntil([] {
      return Kubectl({"run", "trial", "-n", kDeployment.word, "--image=none", "-lmeshed=true",
                      "--dry-run=server", "-o=jsonpath={.spec.containers[0].name}"})
                 .value_or("") == "injected";
    }));
  }

  // $SPILLWAY_SEED runs that one alone.
  static void RunSeeds(int first, int count, size_t length) {
    if (const char* only = std::getenv("SPILLWAY_SEED"); only && absl::SimpleAtoi(only, &first))
      count = 1;
    constexpr int kAtOnce = 8;
    std::atomic<int> next = first;
    std::vector<std::jthread> threads(kAtOnce);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int seed = next++; seed < first + count && !HasFailure(); seed = next++)
          RunSeed(seed, length);
      });
    }
  }

  std::unique_ptr<HttpServer> injector_;
};

TEST_F(Differential, AFewSeedsGiveTheSamePodsAsADeployment) { RunSeeds(0, 3, 3); }

TEST_F(Differential, TwoHundredSeedsGiveTheSamePodsAsADeployment) { RunSeeds(100, 200, 5); }

}  // namespace
}  // namespace spillway::e2e
