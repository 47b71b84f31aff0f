#include <nlohmann/json.hpp>

#include "test/support/support.h"

namespace spillway::config {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class CheckConfigCommand : public ::testing::Test {
 protected:
  test::Outcome Check(const std::string& text, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(),
                 {test::BuiltProgram("spillway"), "check-config", dir_.Write("c.yaml", text)});
    return test::RunProgram(flags);
  }

  test::TempDir dir_;
};

TEST_F(CheckConfigCommand, BadConfigExitsNonZeroInEitherFormat) {
  const test::Outcome table = Check("log:\n  levle: debug\n");
  EXPECT_EQ(table.code, 1);
  EXPECT_THAT(table.output, HasSubstr("c.yaml:2: log.levle: unknown key; did you mean \"level\"?"));

  const test::Outcome as_json = Check("log:\n  levle: debug\n", {"-o", "json"});
  EXPECT_EQ(as_json.code, 1);
  json result = json::parse(as_json.output);
  EXPECT_EQ(result["valid"], false);
  EXPECT_EQ(result["errors"][0]["line"], 2);
  EXPECT_EQ(result["errors"][0]["key"], "log.levle");
}

TEST_F(CheckConfigCommand, PrintsTheEffectiveConfigOfANode) {
  dir_.Write("conf.d/a.yaml", "log: {format: json}");
  const test::Outcome outcome =
      Check("nodes: [{match: {name: n, labels: {a: b, c: d}}, log: {level: debug}}]",
            {"--effective", "--node-name", "n", "-l", "a=b,c=d", "--conf-dir", dir_ / "conf.d"});
  ASSERT_EQ(outcome.code, 0) << outcome.output;
  EXPECT_EQ(json::parse(outcome.output)["log"], json({{"level", "debug"}, {"format", "json"}}));
}

// Every module's defaults must be values that its own keys accept.
TEST_F(CheckConfigCommand, EffectiveConfigLoadsBackUnchanged) {
  const test::Outcome defaults = Check("", {"--effective"});
  ASSERT_EQ(defaults.code, 0) << defaults.output;
  EXPECT_EQ(Check(defaults.output, {"--effective"}).output, defaults.output);
}

// A change that the hash misses would never be applied to a running process.
TEST_F(CheckConfigCommand, EveryBooleanAndNumberOfEveryModuleReachesTheEffectiveConfig) {
  const json defaults = json::parse(Check("", {"--effective"}).output).flatten();
  for (const auto& [path, value] : defaults.items()) {
    if (!value.is_boolean() && !value.is_number_integer()) continue;
    const json changed = value.is_boolean() ? json(!value.get<bool>()) : json(value.get<int>() + 1);
    json config;
    config[json::json_pointer(path)] = changed;
    const test::Outcome outcome = Check(config.dump(), {"--effective"});
    if (outcome.code != 0) continue;  // out of the key's range
    EXPECT_EQ(json::parse(outcome.output)[json::json_pointer(path)], changed) << path;
  }
}

TEST_F(CheckConfigCommand, MemoryMarksReadAsPeopleWriteThem) {
  for (const auto& [written, effective] :
       {std::pair("300M", "300000000"), {"0.5Gi", "512Mi"}, {"5 %", "5%"}}) {
    const test::Outcome outcome =
        Check(std::string("eviction:\n  memory:\n    hard: ") + written, {"--effective"});
    EXPECT_EQ(json::parse(outcome.output)["eviction"]["memory"]["hard"], effective);
  }
  EXPECT_THAT(Check("eviction: {memory: {hard: 300m}}").output, HasSubstr("did you mean 300Mi?"));
}

TEST_F(CheckConfigCommand, MalformedLabelIsBadUsage) {
  EXPECT_EQ(Check("", {"-l", "pool"}).code, 2);
}

}  // namespace
}  // namespace spillway::config
