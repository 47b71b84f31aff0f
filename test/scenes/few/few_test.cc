// One real scene of each kind, side by side. `make bench ONLY=scenes` plays 200.
#include <absl/algorithm/container.h>

#include <future>

#include "test/hog/sandbox.h"
#include "test/scenes/real/player.h"

namespace spillway::scenes {
namespace {

// The first of its kind that needs no Node.js.
Scene FirstScene(const std::string& kind, bool kernel_leak) {
  for (int seed = 1;; ++seed) {
    const Scene scene = MakeScene(seed);
    if (scene.kind == kind && scene.HasKernelLeak() == kernel_leak && scene.seconds < 45 &&
        absl::c_none_of(scene.actors, [](const Actor& actor) { return actor.memory == "node"; })) {
      return scene;
    }
  }
}

void ExpectWon(const Scene& scene) {
  std::string story = Describe(scene);
  const auto fates =
      PlayReal(scene, Contender::kSpillway, {.folder = test::BuiltProgram(".")}, story);
  ASSERT_OK(fates);
  Score score;
  score.Add(scene, *fates);
  EXPECT_THAT(score.lost, testing::IsEmpty()) << story;
  EXPECT_EQ(score.victims > 0, scene.kind != "calm") << story;
}

TEST(RealScenes, HaveNoWrongKillAndNoKernelOomKill) {
  std::vector<std::future<void>> plays;
  for (const Scene& scene :
       {FirstScene("calm", false), FirstScene("slow leak", false), FirstScene("fast leak", false),
        FirstScene("fast leak", true), FirstScene("filling a request", false)}) {
    plays.push_back(std::async(std::launch::async, ExpectWon, scene));
  }
}

}  // namespace
}  // namespace spillway::scenes

int main(int argc, char** argv) {
  const absl::Status possible = spillway::test::Sandbox::Check();
  if (!possible.ok()) return spillway::test::Skip(std::string(possible.message()));
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
