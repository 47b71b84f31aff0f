#include "test/e2e/guest_node/bed/guest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <iostream>

#include "test/e2e/support/lab.h"

namespace spillway::e2e {

int GuestTestMain(int argc, char** argv) {
  if (!InLab()) {
    const test::Outcome check = test::RunProgram({"test/lab/guest-node.sh", "check"});
    if (check.code != 0) {
      const bool ci = getenv("CI") && std::string(getenv("CI")) == "true";
      std::cout << (ci ? "failed: " : "skipped: ") << check.output;
      return ci ? 1 : 77;
    }
  }
  return TestMain(argc, argv);
}

absl::StatusOr<std::string> GuestNode(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "guest");
  const test::Outcome outcome = Lab(arguments);
  if (outcome.code != 0) return absl::UnknownError(arguments.back() + ": " + outcome.output);
  return std::string(absl::StripAsciiWhitespace(outcome.output));
}

absl::StatusOr<std::string> InGuest(const std::string& script) {
  return GuestNode({"exec", "sh", "-ec", script});
}

int64_t NumberInGuest(const std::string& script) {
  const absl::StatusOr<std::string> output = InGuest(script);
  int64_t number = -1;
  EXPECT_TRUE(output.ok() && absl::SimpleAtoi(*output, &number))
      << output.status() << output.value_or("");
  return number;
}

}  // namespace spillway::e2e
