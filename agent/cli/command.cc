#include "agent/cli/command.h"

#include <absl/strings/str_split.h>

#include <cstdio>

#include "agent/base/text.h"

namespace spillway::cli {

std::vector<CommandInfo>& RegisteredCommands() {
  static auto* const kCommands = new std::vector<CommandInfo>;
  return *kCommands;
}

int Finish(const absl::Status& status, int code) {
  if (status.ok()) return 0;
  std::fflush(stdout);
  for (absl::string_view line : absl::StrSplit(status.message(), '\n')) {
    std::fprintf(stderr, "spillway: %s\n", Printable(line).c_str());
  }
  return code;
}

}  // namespace spillway::cli
