#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "sdk/file.h"
#include "test/hog/sandbox.h"

namespace spillway::test {
namespace {

constexpr char kAlerts[] = "deploy/monitoring/alerts.yaml";
constexpr char kDashboard[] = "deploy/monitoring/dashboard.json";

// test/lab/setup.sh unpacks it among the lab's tools.
Outcome Promtool(const std::string& arguments) {
  return RunProgram(
      {"sh", "-c",
       "PATH=$PATH:${LAB_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/k8s-lab}/usr/bin promtool " +
           arguments});
}

TEST(Alerts, PassPromtoolAndFireOnlyWhenTheyShould) {
  for (const std::string& arguments :
       {std::string("check rules ") + kAlerts,
        std::string("test rules test/monitoring/alerts_test.yaml")}) {
    const Outcome outcome = Promtool(arguments);
    EXPECT_EQ(outcome.code, 0) << outcome.output;
  }
}

TEST(Dashboard, EveryQueryParses) {
  const auto dashboard = nlohmann::json::parse(*ReadFile(kDashboard));
  nlohmann::json rules;
  for (const auto& panel : dashboard["panels"]) {
    const std::string query = panel["targets"][0]["expr"];
    rules.push_back({{"record", "r" + panel["id"].dump()},
                     {"expr", absl::StrReplaceAll(query, {{"$__range", "1h"}})}});
  }
  const TempDir dir;
  const nlohmann::json group = {{"name", "g"}, {"rules", rules}};
  const Outcome outcome =
      Promtool("check rules " + dir.Write("rules", "groups: [" + group.dump() + "]"));
  EXPECT_EQ(outcome.code, 0) << outcome.output;
}

TEST(AlertsAndDashboard, NameOnlyMetricsThatTheBinaryHas) {
  const std::string binary = ReadFile(BuiltProgram("spillway"), 1 << 30).value();
  const std::string text = *ReadFile(kAlerts) + *ReadFile(kDashboard);
  const std::regex metric("spillway_[a-z_]+");
  for (auto match = std::sregex_iterator(text.begin(), text.end(), metric);
       match != std::sregex_iterator(); ++match) {
    const std::string name = absl::StrReplaceAll(match->str(), {{"_bucket", ""}});
    EXPECT_NE(binary.find(name + '\0'), std::string::npos) << name;
  }
}

}  // namespace
}  // namespace spillway::test

int main(int argc, char** argv) {
  if (spillway::test::Promtool("--version").code != 0)
    return spillway::test::Skip("needs promtool");
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
