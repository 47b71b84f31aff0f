#include "sdk/pod.h"

#include <nlohmann/json.hpp>

#include "sdk/pod_json.h"
#include "test/support/support.h"

namespace spillway {
namespace {

Pod FromSpec(const std::string& spec) {
  return PodsFromJson(nlohmann::json::parse(R"({"spec": )" + spec + "}")).value()[0];
}

TEST(Pod, ARequestCountsSidecarsOverheadAndTheLargestInitStep) {
  const std::string containers =
      R"("containers": [{"resources": {"requests": {"memory": "100Mi"}}}],
                                    "overhead": {"memory": "10Mi"})";
  const auto with_init = [&](const std::string& init) {
    return MemoryRequestOf(FromSpec("{" + containers + R"(, "initContainers": [
        {"restartPolicy": "Always", "resources": {"requests": {"memory": "20Mi"}}},
        {"resources": {"requests": {"memory": ")" +
                                    init + R"("}}}]})"));
  };
  EXPECT_EQ(with_init("50Mi"), MiB(130));
  EXPECT_EQ(with_init("500Mi"), MiB(530));
  EXPECT_EQ(MemoryRequestOf(
                FromSpec("{" + containers + R"(, "resources": {"requests": {"memory": "1Gi"}}})")),
            MiB(1034));
}

// The requests of a container or a pod, with more keys.
nlohmann::json Asking(const char* memory, nlohmann::json more = nlohmann::json::object()) {
  more["resources"]["requests"]["memory"] = memory;
  return more;
}

nlohmann::json Granting(const char* allocated, const char* applied, const char* name = "main") {
  return Asking(applied, {{"name", name}, {"allocatedResources", {{"memory", allocated}}}});
}

Bytes Granted(const nlohmann::json& spec, const nlohmann::json& status) {
  return MemoryRequestOf(PodsFromJson({{"spec", spec}, {"status", status}}).value()[0]);
}

TEST(Pod, AMemoryRequestIsWhatKubeletHasGrantedInEitherDirection) {
  const nlohmann::json nothing = {{"name", "main"}, {"resources", nlohmann::json::object()}};
  const struct {
    const char* what;
    const char* asked;
    nlohmann::json status;
    bool pending;
    Bytes expected;
  } cases[] = {
      {"a raise that waits", "900Mi", Granting("32Mi", "32Mi"), true, MiB(32)},
      {"a raise that kubelet has yet to see", "900Mi", Granting("32Mi", "32Mi"), false, MiB(32)},
      {"a raise being applied", "900Mi", Granting("900Mi", "32Mi"), false, MiB(900)},
      {"a cut that waits", "32Mi", Granting("900Mi", "900Mi"), true, MiB(900)},
      {"a cut being applied", "32Mi", Granting("32Mi", "900Mi"), false, MiB(900)},
      {"no allocatedResources", "900Mi", Asking("32Mi", {{"name", "main"}}), true, MiB(32)},
      {"a first request that waits", "900Mi", nothing, true, Bytes()},
      {"a kubelet that reports none", "900Mi", nothing, false, MiB(900)},
      {"a kubelet that cannot resize", "900Mi", {{"name", "main"}}, false, MiB(900)},
  };
  for (const auto& item : cases) {
    nlohmann::json spec, status;
    spec["containers"][0] = Asking(item.asked, {{"name", "main"}});
    status["containerStatuses"][0] = item.status;
    if (item.pending) status["conditions"][0] = {{"type", "PodResizePending"}, {"status", "True"}};
    EXPECT_EQ(Granted(spec, status), item.expected) << item.what;
  }
}

TEST(Pod, EachContainerAndSidecarCountsWithItsOwnGrant) {
  nlohmann::json spec = {{"overhead", {{"memory", "1Mi"}}}}, status;
  spec["initContainers"][0] = Asking("900Mi", {{"name", "proxy"}, {"restartPolicy", "Always"}});
  spec["containers"] = {Asking("8Mi", {{"name", "main"}}), Asking("4Mi", {{"name", "new"}})};
  status["initContainerStatuses"][0] = Granting("16Mi", "16Mi", "proxy");
  status["containerStatuses"][0] = Granting("64Mi", "64Mi");
  EXPECT_EQ(Granted(spec, status), MiB(1 + 16 + 64 + 4));
}

TEST(Pod, APodLevelGrantReplacesTheContainersAndHoldsTheOverhead) {
  nlohmann::json spec = Asking("900Mi", {{"overhead", {{"memory", "10Mi"}}}}), status;
  spec["containers"][0] = Asking("8Mi", {{"name", "main"}});
  status["containerStatuses"][0] = Granting("8Mi", "8Mi");
  EXPECT_EQ(Granted(spec, status), MiB(910));
  status.update(Granting("110Mi", "110Mi"));
  EXPECT_EQ(Granted(spec, status), MiB(110));
}

TEST(PodJson, SurvivesARoundTripAndNamesABadField) {
  const auto json = nlohmann::json::parse(R"({"apiVersion": "v1", "kind": "Pod",
    "metadata": {"name": "a", "labels": {"x": "y"}, "creationTimestamp": "2026-01-05T10:00:00Z"},
    "spec": {"priority": -5, "containers": [{"resources": {"limits": {"memory": "1Gi"}}}]}})");
  EXPECT_EQ(PodToJson(PodsFromJson(json).value()[0]), json);
  EXPECT_THAT(
      test::ErrorOf(PodsFromJson(nlohmann::json::parse(
          R"({"spec": {"containers": [{"resources": {"requests": {"memory": "1GB"}}}]}})"))),
      testing::HasSubstr("spec.containers[0].resources.requests[memory]"));
}

TEST(PodJson, DeepNestingIsRefusedOrSkippedWithoutRecursion) {
  const auto read = [](const std::string& before, const std::string& after) {
    const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
    return test::ErrorOf(PodsFromJson(nlohmann::json::parse(before + deep + after)));
  };
  EXPECT_EQ(read(R"({"items": [{"unknown": )", "}]}"), "OK");
  EXPECT_THAT(read(R"({"spec": {"overhead": {"memory": )", "}}}"),
              testing::HasSubstr("spec.overhead[memory]: must be"));
}

}  // namespace
}  // namespace spillway
