// Programs written against any release keep working.
#include "test/compat/fixtures/surface.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "sdk/file.h"
#include "test/support/support.h"

namespace spillway::compat {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Releases, IncludeThisVersion) {
  // "spillway VERSION+COMMIT"
  const std::vector<std::string> words =
      absl::StrSplit(Spillway({"--version"}), absl::ByAnyChar(" +\n"));
  EXPECT_TRUE(IsDirectory(std::string(kReleases) + "/" + words.at(1)))
      << "docs/compatibility.md says how to write its folder";
}

TEST(Releases, KeepTheirProtosFlagsKeysOutputAndMetrics) {
  const Surface now = PresentSurface();
  for (const std::string& folder : ReleaseFolders()) {
    const Surface then = absl::StrSplit(Load(folder + "/surface.txt"), '\n', absl::SkipEmpty());
    ASSERT_GT(then.size(), 1000) << folder;
    const std::vector<std::string> breaks = Breaks(then, now);
    EXPECT_TRUE(breaks.empty()) << "since " << folder << ":\n" << absl::StrJoin(breaks, "\n");
  }
}

TEST(Releases, HavePluginsThatStillRunInTheHarnessAndOverASocket) {
  for (const std::string& folder : ReleaseFolders()) {
    SCOPED_TRACE(folder);
    const std::string plugin = test::BuiltProgram(
        "test_compat_plugin_" + std::filesystem::path(folder).filename().string());
    const std::string capture = folder + "/capture";
    EXPECT_EQ(test::RunProgram({plugin, "test", capture}).output,
              "default/burstable 7s\ndefault/besteffort 9s\n");

    const test::TempDir dir;
    test::Process server({plugin, "--dir", dir.path()});
    const std::string socket = dir / "released.sock";
    // The socket exists a moment before it listens.
    test::Outcome check;
    EXPECT_TRUE(test::Eventually([&] {
      check = test::RunProgram({test::BuiltProgram("spillway"), "plugins", "check", socket,
                                "--pods", capture + "/pods.json"});
      return check.code == 0 || !server.Running();
    }));
    EXPECT_THAT(check.output, HasSubstr("names default/burstable (It requests")) << server.Output();
    EXPECT_THAT(check.output, HasSubstr("names default/besteffort"));
  }
}

TEST(Breaks, AreRemovalsChangesAndNewDemandsButNotAdditions) {
  const auto surface = [](const char* patch) {
    kube::Json schema = R"({"required": ["a"], "properties": {
      "a": {"type": "string", "maxLength": 8}, "b": {"enum": ["x", "y"]}, "c": {"minimum": 1}}})"_json;
    schema.merge_patch(kube::Json::parse(patch));
    Surface lines;
    AddSchema("s", schema, {}, lines);
    return lines;
  };
  const Surface then = surface("{}");
  for (const char* harmless :
       {R"({"required": null})", R"({"properties": {"new": {"required": ["z"], "maxItems": 1}}})",
        R"({"properties": {"a": {"maxLength": 10, "description": "?"}}})",
        R"({"properties": {"b": {"enum": ["x", "y", "z"]}}})",
        R"({"properties": {"c": {"minimum": 0}}})"}) {
    EXPECT_THAT(Breaks(then, surface(harmless)), IsEmpty()) << harmless;
  }
  const std::pair<const char*, const char*> harmful[] = {
      {R"({"properties": {"c": null}})", "lost: s.c"},
      {R"({"properties": {"a": {"type": "integer"}}})", "lost: s.a is type string"},
      {R"({"properties": {"b": {"enum": ["x"]}}})", "lost: s.b is enum y"},
      {R"({"properties": {"a": {"enum": ["x"]}}})", "new: s.a demands a listed value"},
      {R"({"properties": {"a": {"maxLength": 7}}})", "new: s.a demands maxLength 7"},
      {R"({"properties": {"c": {"minimum": 2}}})", "new: s.c demands minimum 2"},
      {R"({"required": ["a", "b"]})", "new: s demands required b"}};
  for (const auto& [patch, line] : harmful) {
    EXPECT_THAT(Breaks(then, surface(patch)), ElementsAre(line));
  }
}

}  // namespace
}  // namespace spillway::compat
