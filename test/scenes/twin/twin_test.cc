// SCENES=N plays only the first N, and SCENE=SEED tells the story of one.
#include "test/scenes/twin.h"

#include <absl/strings/str_format.h>

#include <future>

#include "test/support/sanitized.h"
#include "test/support/support.h"

namespace spillway::scenes {
namespace {

int Setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value ? std::atoi(value) : otherwise;
}

// The first 200 are the scenes of the benchmark. After them, some nodes are large.
Scene SceneOf(int seed) {
  return MakeScene(seed, seed <= 200 || seed % 5 > 1 ? 1024 : seed % 5 == 0 ? 8192 : 65536);
}

Score PlayAll(int first, int last, bool with_spillway) {
  const auto play_half = [&](int half) {
    Score score;
    for (int seed = first + half; seed <= last; seed += 2) {
      const Scene scene = SceneOf(seed);
      score.Add(scene, PlayTwin(scene, with_spillway));
    }
    return score;
  };
  auto other = std::async(std::launch::async, play_half, 1);
  Score score = play_half(0);
  score.Add(other.get());
  absl::PrintF("%s: %d scenes, %d victims, %d wrong, %d by the kernel, %d needless SIGKILLs\n",
               with_spillway ? "Spillway" : "kernel", score.scenes, score.victims,
               score.wrong_kills, score.missed_kills, score.needless_sigkills);
  return score;
}

std::string StoryOf(int seed) {
  const Scene scene = SceneOf(seed);
  std::string story = Describe(scene);
  PlayTwin(scene, /*with_spillway=*/true, &story);
  return story;
}

TEST(Scenes, SpillwayMakesNoWrongKillAndLeavesNoneToTheKernel) {
  const int only = Setting("SCENE", 0);
  if (only) std::puts(StoryOf(only).c_str());
  const int count = Setting("SCENES", test::kSanitized ? 100 : 20'000);
  const Score score = only ? PlayAll(only, only, true) : PlayAll(1, count, true);
  for (size_t i = 0; i < score.lost.size() && i < 10; ++i) ADD_FAILURE() << StoryOf(score.lost[i]);
  EXPECT_GE(score.victims, score.scenes * 3 / 4);
  EXPECT_LE(score.needless_sigkills, score.scenes / 25);
}

// Or the scenes would prove nothing.
TEST(Scenes, TheKernelAloneMakesWrongKillsButNoneInACalmScene) {
  const Score score = PlayAll(1, 200, /*with_spillway=*/false);
  EXPECT_GT(score.wrong_kills, 20);
  for (const int seed : score.lost) EXPECT_NE(SceneOf(seed).kind, "calm") << seed;
}

}  // namespace
}  // namespace spillway::scenes
