// RollingSet in kubectl, Helm and Kustomize.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "agent/config/documents.h"
#include "agent/rollingset/api/keys.h"
#include "agent/rollingset/convert/kinds.h"
#include "sdk/file.h"
#include "test/e2e/adoption/workstation/workstation.h"
#include "test/e2e/rollingset/workload/workload.h"

namespace spillway::e2e {
namespace {

using kube::Json;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

Json Parse(const std::string& yaml) { return config::ParseDocuments(yaml, "test").value().at(0); }

TEST(Schema, IsWhatTheScriptDerivesFromThisApiServer) {
  const test::Outcome checked = test::RunProgram(
      {"sh", "-c", "kubectl get --raw /openapi/v2 | scripts/rollingset-schema.py --check"});
  EXPECT_EQ(checked.code, 0) << checked.output;
  EXPECT_THAT(RunKubectl({"explain", "rollingset.spec.template.spec.containers.env"}).output,
              ContainsRegex("valueFrom.*<Object>"));
}

TEST(Schema, StoresWhateverADeploymentAcceptsAsItWasWritten) {
  Json object = Parse(Workload{.kind = "Deployment", .replicas = 0}.Manifest());
  object["spec"]["template"]["spec"] = Json::parse(R"({
      "affinity": null, "volumes": null, "nodeSelector": {"a": null}, "newerField": {"a": [1]},
      "imagePullSecrets": [{"name": "a"}, {"name": "a"}, {}],
      "hostAliases": [{"ip": "10.0.0.1", "hostnames": ["a"]}, {"ip": "10.0.0.1", "hostnames": ["b"]}],
      "containers": [{"name": "web", "image": "a", "args": ["a", null], "newerField": true,
        "env": [{"name": "A", "value": "1"}, {"name": "A", "value": null}],
        "ports": [{"containerPort": 80}, {"containerPort": 80, "name": "again"}],
        "livenessProbe": {"tcpSocket": {"port": "again"}, "newerField": 1},
        "resources": {"limits": {"cpu": 0.5, "memory": 64000000}, "requests": {"cpu": "1e-1"}}}]})");
  const auto create = [&](const kube::Resource& resource) {
    return Api().Create(resource.Collection("default") + "?dryRun=All", object);
  };
  ASSERT_OK(create({"apps/v1", "deployments"}).status());
  object.update({{"apiVersion", rollingset::kApiVersion}, {"kind", rollingset::kKind}});
  const Json written = object["spec"]["template"];
  // The webhook asks this API server, to which the newer fields are unknown.
  EXPECT_THAT(create(rollingset::kSets).message, HasSubstr("rollingsets.spillway.dev\" denied"));
  const std::string webhooks = "validatingwebhookconfiguration/spillway";
  const auto select = [&](const Json& selector) {
    const Json webhook = {{"name", "rollingsets.spillway.dev"}, {"objectSelector", selector}};
    return Kubectl({"patch", webhooks, "-p", Json{{"webhooks", {webhook}}}.dump()});
  };
  ASSERT_OK(select({{"matchLabels", {{"checked", "true"}}}}));
  kube::Response stored;
  EXPECT_TRUE(test::Eventually([&] { return (stored = create(rollingset::kSets)).ok(); }))
      << stored.message;
  ASSERT_OK(select(Json::object()));
  EXPECT_EQ(kube::At(stored.json(), "spec.template"), written);
}

TEST(Schema, KeepsTheHashOfASetThatTheFirstReleaseStored) {
  Json set = kube::ParseJson(ReadFile("test/compat/releases/0.1.0/rollingset.json").value());
  set["metadata"] = {{"name", "old"}};
  const kube::Response stored =
      Api().Create(rollingset::kSets.Collection("default") + "?dryRun=All", set);
  ASSERT_OK(stored.status());
  EXPECT_EQ(rollingset::ParseSet(stored.json()).revision, kube::Text(set, "status.updateRevision"));
}

TEST(Schema, ServerSideApplyMergesContainersByName) {
  const Workload web = {.ns = "default", .replicas = 0, .sidecar = "name: side, image: side"};
  const std::string path = rollingset::kSets.Path(web.ns, "web");
  const auto apply = [&](const std::string& manager, const Json& object) {
    return Api().Patch(path + "?fieldManager=" + manager, "application/apply-patch+yaml", object);
  };
  Json object = Parse(web.Manifest());
  ASSERT_OK(apply("chart", object).status());
  object["spec"] = Parse("template: {spec: {containers: [{name: side, workingDir: /tmp}]}}");
  const kube::Response merged = apply("other", object);
  ASSERT_OK(merged.status());
  const Json containers = kube::Items(merged.json(), "spec.template.spec.containers");
  ASSERT_EQ(containers.size(), 2);
  EXPECT_EQ(containers[1], Parse("{name: side, image: side, workingDir: /tmp}"));
  EXPECT_OK(Api().Delete(path, {}).status());
}

TEST(Schema, ServerSideApplyTakesTheEmptyKeysThatChartsLeave) {
  for (
      const char* spec :
      {R"({"replicas": null, "strategy": null, "revisionHistoryLimit": null, "paused": null})",
       R"({"strategy": {"type": "Recreate", "rollingUpdate": null}})",
       R"({"strategy": {"rollingUpdate": {"maxSurge": null}}})",
       R"({"template": {"metadata": {"annotations": null}}})",
       R"({"template": {"metadata": {"annotations": {"a": null}}, "spec": {"restartPolicy": ""}}})",
       R"({"template": {"spec": {"initContainers": null, "volumes": null}}})"}) {
    for (const auto& kind : {rollingset::kDeployment, rollingset::kRollingSet}) {
      Json object = Parse(Workload{.kind = kind.name}.Manifest());
      object["metadata"]["name"] = "empty";
      object["spec"].update(Json::parse(spec), /*merge_objects=*/true);
      EXPECT_OK(Api()
                    .Patch(kind.resource.Path("default", "empty") + "?fieldManager=a&dryRun=All",
                           "application/apply-patch+yaml", object)
                    .status())
          << kind.name << spec;
    }
  }
}

TEST(Helm, WaitsForARolloutAndRollsABrokenOneBack) {
  Workload web = {.ns = "charted", .replicas = 2, .spec = "minReadySeconds: 2"};
  const test::TempDir chart;
  chart.Write("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
  const auto release = [&] {
    chart.Write("templates/web.yaml", web.Manifest());
    return AtWorkstation(absl::StrCat("helm upgrade --install web ", chart.path(), " -n ", web.ns,
                                      " --create-namespace --rollback-on-failure --timeout 90s"));
  };
  const auto expect_rolled_out = [&] {
    const rollingset::Set set = web.Get();
    EXPECT_EQ(set.status.current_revision, set.revision);
    EXPECT_GE(set.status.counts.available, 2);
    return set.revision;
  };
  std::string good;
  for (const char* image : {kFirstImage, kSecondImage}) {
    web.image = image;
    const test::Outcome released = release();
    ASSERT_EQ(released.code, 0) << released.output;
    good = expect_rolled_out();
  }

  web.image = "lab.local/web:mistyped";
  web.spec += ", progressDeadlineSeconds: 5";
  EXPECT_THAT(release().output, HasSubstr("has been rolled back"));
  EXPECT_EQ(expect_rolled_out(), good);
  Says("helm uninstall web -n " + web.ns);
}

// By kind, with a RollingSet spelt as a Deployment.
std::map<std::string, Json> Build(const std::string& folder) {
  const absl::StatusOr<std::string> built = Kubectl({"kustomize", folder});
  EXPECT_OK(built);
  const std::string text = absl::StrReplaceAll(
      built.value_or(""),
      {{rollingset::kApiVersion, "apps/v1"}, {rollingset::kKind, "Deployment"}});
  const auto documents = config::ParseDocuments(text, folder);
  std::map<std::string, Json> objects;
  for (const Json& object : documents.value()) objects[kube::Text(object, "kind")] = object;
  return objects;
}

TEST(Kustomize, WithTheComponentAConvertedOverlayBuildsAsItDid) {
  for (const std::string holder : {"base", "overlay"}) {
    const test::TempDir dir;
    constexpr auto kAll = std::filesystem::copy_options::recursive;
    std::filesystem::copy("test/e2e/rollingset/convert/shop", dir.path(), kAll);
    std::filesystem::copy("deploy/kustomize-rollingset", dir / "component", kAll);
    const std::map<std::string, Json> before = Build(dir / "overlay");
    ASSERT_EQ(kube::Integer(before.at("Deployment"), "spec.replicas"), 3);

    for (const char* file : {"base/web.yaml", "overlay/web.yaml"}) {
      const test::Outcome converted =
          test::RunProgram({test::BuiltProgram("spillway"), "convert", "-f", dir / file});
      ASSERT_THAT(converted.output, HasSubstr("kind: RollingSet"));
      dir.Write(file, converted.output);
    }
    const std::string file = holder + "/kustomization.yaml";
    dir.Write(file, ReadFile(dir / file).value() + "components: [../component]\n");
    EXPECT_EQ(Build(dir / "overlay"), before) << holder;
  }
}

}  // namespace
}  // namespace spillway::e2e
