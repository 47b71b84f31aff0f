// What a pod's owner can gain by writing drain's keys.
#include "agent/drain/decision.h"
#include "agent/drain/releaser.h"
#include "test/agent/traffic/sample/sample.h"
#include "test/support/support.h"

namespace spillway::drain {
namespace {

using test::At;

TEST(Forgery, TimesInTheFarFutureHoldNeitherTheDrainNorACaller) {
  Pod pod = test::WebPod();
  test::StartDrain(pod, podstate::Cause::kDelete, At(1e9));
  test::SetDrainVerdict(pod, {.clear_at = At(1e9)});
  const traffic::DrainConfig config;
  const podstate::Drain drain = Recall(std::nullopt, pod, config, At(0)).value();
  EXPECT_EQ(HoldUntil(drain, config, At(0)), At(0) + config.hold);
  EXPECT_EQ(traffic::NextDrainStep(drain, false, 1, config.settle, At(0)).recheck_at,
            At(0) + config.delete_after);
  EXPECT_TRUE(
      traffic::NextDrainStep(drain, false, 1, config.settle, At(0) + config.delete_after).over());
}

TEST(Forgery, AnotherPodsRecordDeletesNothing) {
  Pod pod = test::WebPod();
  test::StartDrain(pod);
  pod.mutable_metadata()->set_uid("another");
  EXPECT_FALSE(Recall(std::nullopt, pod, {}, At(0)));
}

TEST(Forgery, AForgedDrainDoesNotDelayAHardEviction) {
  Pod pod = test::WebPod();
  test::StartDrain(pod);
  EXPECT_EQ(Decide({.cause = podstate::Cause::kEviction, .from_agent = true}, &pod, {true}, {}),
            Decision::kAllow);
}

}  // namespace
}  // namespace spillway::drain
