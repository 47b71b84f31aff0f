#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>
#include <iostream>
#include <regex>

#include "sdk/file.h"
#include "test/e2e/adoption/workstation/workstation.h"
#include "test/e2e/support/lab.h"

namespace spillway::e2e {
namespace {

struct Step {
  std::string command;
  std::string output;
};

std::vector<Step> StepsOf(const std::string& page) {
  std::vector<Step> steps;
  bool fenced = false;
  const std::string text = absl::StrReplaceAll(ReadFile(page).value(), {{"\\\n", ""}});
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StartsWith(line, "```")) {
      fenced = line == "```console";
    } else if (fenced && absl::StartsWith(line, "$ ")) {
      steps.push_back({std::string(line.substr(2))});
    } else if (fenced) {
      steps.back().output += std::string(line) + "\n";
    }
  }
  return steps;
}

// What does not differ from run to run: words that are not part of a name or a figure.
std::set<std::string> WordsOf(const std::string& text) {
  static const std::regex kWord("[A-Za-z]{4,}[.,:]?");
  std::set<std::string> words;
  for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \n"))) {
    if (std::regex_match(word.begin(), word.end(), kWord)) words.emplace(word);
  }
  return words;
}

// A container that has read its program from the disk is charged for it. At its limit it can then
// drop and read those pages for many minutes before the kernel gives up. So they are mapped here.
void KeepBusyboxInMemory(const std::string& node) {
  const std::string snapshots =
      absl::StrCat(getenv("LAB_STATE"), "/", node,
                   "/var-lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots");
  int kept = 0;
  for (const auto& snapshot : std::filesystem::directory_iterator(snapshots)) {
    const std::filesystem::path program = snapshot.path() / "fs/bin/busybox";
    const Fd fd(open(program.c_str(), O_RDONLY | O_CLOEXEC));
    kept += fd && mmap(nullptr, file_size(program), PROT_READ, MAP_SHARED | MAP_POPULATE, fd.get(),
                       0) != MAP_FAILED;
  }
  EXPECT_GT(kept, 0) << snapshots;
}

TEST(Tutorial, EachCommandWorksAndSaysWhatThePageShows) {
  SPILLWAY_REQUIRE_LAB();
  ASSERT_OK(LoadSpillwayImage());
  for (const std::string& node : NodeNames()) {
    ASSERT_EQ(OnNode(node, {"ctr", "-n", "k8s.io", "images", "tag", "--force",
                            "lab.local/busybox:1", "docker.io/library/busybox:1.37"})
                  .code,
              0);
    KeepBusyboxInMemory(node);
  }
  const std::vector<Step> steps = StepsOf("docs/tutorial.md");
  ASSERT_GT(steps.size(), 8);
  for (const Step& step : steps) {
    const test::Outcome outcome = AtWorkstation(step.command);
    std::cout << "$ " << step.command << "\n" << outcome.output << std::flush;
    ASSERT_EQ(outcome.code, 0);
    const std::set<std::string> said = WordsOf(outcome.output);
    for (const std::string& word : WordsOf(step.output))
      EXPECT_TRUE(said.contains(word)) << step.command << " did not say " << word;
  }
}

}  // namespace
}  // namespace spillway::e2e
