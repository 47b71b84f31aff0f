// docs/faults.md describes the run. $FAULTS and $SEED choose it.
#include <absl/strings/numbers.h>

#include "test/e2e/soak/faults.h"

namespace spillway::soak {
namespace {

int Setting(const char* name, int fallback) {
  const char* text = std::getenv(name);
  int value = fallback;
  if (text && *text && (!absl::SimpleAtoi(text, &value) || value < 0))
    ADD_FAILURE() << name << " must be a whole number, not " << text;
  return value;
}

TEST(Soak, NoFaultBreaksAnInvariant) {
  SPILLWAY_REQUIRE_LAB();
  const int faults = Setting("FAULTS", kKindsOfFault), seed = Setting("SEED", 1);
  ASSERT_FALSE(HasFailure());
  Logbook::Say(absl::StrCat("make soak FAULTS=", faults, " SEED=", seed));
  soak::Run run;
  ASSERT_FALSE(HasFailure());
  run.StartWork();
  InjectFaults(run, faults, seed);
  run.StopWork();
  run.Finish();
  EXPECT_GT(run.logbook.count("leader's writes audited"), 0);
  run.ExpectNoBreach();
}

}  // namespace
}  // namespace spillway::soak

int main(int argc, char** argv) {
  return spillway::e2e::TestMain(argc, argv, spillway::soak::LabSettings());
}
