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
