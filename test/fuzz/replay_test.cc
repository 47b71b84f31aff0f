#include "sdk/file.h"
#include "test/fuzz/targets/target.h"

namespace spillway::fuzz {
namespace {

constexpr char kCorpus[] = "test/fuzz/corpus/";

std::vector<std::string> Names() {
  std::vector<std::string> names;
  for (const auto& [name, check] : Targets()) names.push_back(name);
  return names;
}

TEST(Corpus, HasAFolderForEachTargetAndNoOther) {
  EXPECT_EQ(ListDirectory(kCorpus).value(), Names());
}

using Replay = testing::TestWithParam<std::string>;

TEST_P(Replay, EachInputAndItsFirstHalfPass) {
  const std::string folder = kCorpus + GetParam() + "/";
  const std::vector<std::string> files = ListDirectory(folder).value();
  for (const std::string& file : files) {
    SCOPED_TRACE(folder + file);
    const std::string input = ReadFile(folder + file).value();
    Targets().at(GetParam())(input);
    Targets().at(GetParam())(input.substr(0, input.size() / 2));
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, Replay, testing::ValuesIn(Names()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace spillway::fuzz
