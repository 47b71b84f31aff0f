// ctest runs this in the folder of sample captures.
#include "soft_limit.h"

#include <gtest/gtest.h>

#include "sdk/testing/harness.h"

TEST(SoftLimit, EvictsOnlyThePodThatIsOverItsLimit) {
  const auto harness = spillway::sdk::Harness::Open("pods.json", {"v2-systemd-idle"}).value();
  // They use 64Mi and 16Mi.
  for (const char* name : {"burstable", "besteffort"}) {
    (*harness->FindPod(name)->mutable_metadata()->mutable_annotations())["example.com/soft-limit"] =
        "50Mi";
  }
  SoftLimit plugin(harness->kernel());

  const auto answer = harness->Run(plugin);

  ASSERT_TRUE(answer.ok()) << answer.status();
  ASSERT_EQ(answer->victims.size(), 1);
  EXPECT_EQ(spillway::FullName(*answer->victims[0].pod), "default/burstable");
}
