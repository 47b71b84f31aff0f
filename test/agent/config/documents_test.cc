#include "agent/config/documents.h"

#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>
#include <random>

#include "agent/config/loader.h"
#include "agent/config/yaml_tree.h"
#include "test/support/support.h"

namespace spillway::config {
namespace {

using nlohmann::json;
using test::ErrorOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(Documents, UnquotedScalarsGetTheirTypeAndTheRestStayText) {
  const auto documents = ParseDocuments(
      "a: [1, -2.5, true, ~, '1', 300M, 007, 1.2.3, no]\r\n---\r\n---\r\n{\"b\": {}}\r\n", "f");
  ASSERT_OK(documents);
  EXPECT_EQ(json(*documents),
            json::parse(R"([{"a": [1, -2.5, true, null, "1", "300M", "007", "1.2.3", "no"]},
                            {"b": {}}])"));
}

TEST(Documents, JsonMayEscapeAnyCharacter) {
  const auto documents = ParseDocuments(R"({"a": "\ud83d\ude00 \u00e9 \\ud83d\\ude00"})", "f");
  ASSERT_OK(documents);
  EXPECT_EQ(documents->at(0)["a"], "\U0001F600 \u00e9 \\ud83d\\ude00");
}

TEST(Documents, OwnKeysWinOverMergedOnes) {
  const auto documents = ParseDocuments("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}\n", "f");
  ASSERT_OK(documents);
  EXPECT_EQ(documents->at(0)["b"], json::parse(R"({"x": 1, "y": 2})"));
}

TEST(Documents, EachLimitIsNamed) {
  EXPECT_THAT(ErrorOf(ParseDocuments(std::string(kMaxFileBytes + 1, '#'), "f")),
              HasSubstr("f: larger than the limit of 1 MiB"));
  EXPECT_THAT(ErrorOf(ParseDocuments(std::string(100'000, '['), "f")),
              HasSubstr("f:1: nested more than 64 levels"));
  EXPECT_THAT(ErrorOf(ParseDocuments("a: &a [*a]", "f")), HasSubstr("has no anchor"));

  std::string doubling = "a0: &a0 x\n";
  for (int i = 1; i < 40; ++i) {
    absl::StrAppend(&doubling, "a", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
  }
  EXPECT_THAT(ErrorOf(ParseDocuments(doubling, "f")), HasSubstr("once aliases are expanded"));
}

TEST(Documents, OversizedFileIsRefusedByName) {
  const test::TempDir dir;
  const std::string path = dir.Write("big.yaml", std::string(2 * kMaxFileBytes, '#'));
  EXPECT_THAT(ErrorOf(ReadDocuments(path)), StartsWith(path + ": larger than"));
}

TEST(Documents, DamagedConfigLoadsOrNamesItsLine) {
  const std::string clean =
      "sample: &s\n  dirs: [a, 'b']\n  settle: 1s\nnodes:\n- match: {name: n}\n  sample: {<<: "
      "*s}\n";
  const std::string junk = "[]{}:,-&*!|>'\"%#? \t\r\n\xC3\xFF";
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    std::string text = clean;
    for (int edits = 0; edits < 3; ++edits)
      text[random() % text.size()] = junk[random() % junk.size()];
    const Loaded loaded = Load({{"f", text}}, {});
    for (const Problem& problem : loaded.problems) ASSERT_GT(problem.line, 0) << text;
  }
}

}  // namespace
}  // namespace spillway::config
