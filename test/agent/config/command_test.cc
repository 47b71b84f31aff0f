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

TEST_F(CheckConfigCommand, MalformedLabelIsBadUsage) {
  EXPECT_EQ(Check("", {"-l", "pool"}).code, 2);
}

}  // namespace
}  // namespace spillway::config
