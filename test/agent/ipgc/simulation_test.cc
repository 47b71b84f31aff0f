#include "test/agent/ipgc/world/simulation.h"

#include <absl/synchronization/mutex.h>

#include <iostream>

#include "test/support/sanitized.h"
#include "test/support/support.h"

namespace spillway::ipgc {
namespace {

constexpr int kFewer = test::kSanitized ? 200 : 1;

class Simulation : public ::testing::Test {
 protected:
  // Checking lock order would take most of the time, in a test with one thread.
  Simulation() { absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore); }
  ~Simulation() override { absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kAbort); }

  static std::string FirstViolation(SimulationOptions options) {
    for (options.seed = 0; options.seed < 20'000; ++options.seed) {
      if (std::string violation = Simulate(options).violation; !violation.empty()) return violation;
    }
    return "";
  }
};

TEST_F(Simulation, NoAddressInUseIsFreedOrSharedInAHundredThousandInterleavings) {
  int records = 0;
  int files = 0;
  for (uint64_t seed = 0; seed < 100'000 / kFewer; ++seed) {
    const SimulationResult result = Simulate({.seed = seed});
    ASSERT_EQ(result.violation, "") << "seed " << seed;
    records += result.records_released;
    files += result.files_released;
  }
  std::cout << "freed " << records << " records and " << files << " files\n";
  // Freeing nothing would be safe too.
  EXPECT_GT(records, 10'000 / kFewer);
  EXPECT_GT(files, 10'000 / kFewer);
}

TEST_F(Simulation, EveryLeakIsFreedOnceTheWorldComesToRest) {
  for (uint64_t seed = 0; seed < 5000 / kFewer; ++seed) {
    ASSERT_EQ(Simulate({.seed = seed, .settle = true}).violation, "") << "seed " << seed;
  }
}

TEST_F(Simulation, NoticesWhenAnAssumptionOfTheRulesIsBroken) {
  if (test::kSanitized) GTEST_SKIP() << "it searches thousands of seeds";
  EXPECT_THAT(FirstViolation({.hide_cgroups = true}), ::testing::StartsWith("freed"));
  EXPECT_THAT(FirstViolation({.runtime_lies_repeatedly = true}), ::testing::StartsWith("freed"));
  EXPECT_THAT(FirstViolation({.set_up_outlasts_min_age = true}), ::testing::StartsWith("freed"));
}

}  // namespace
}  // namespace spillway::ipgc
