// A fuzz target gives one input to a parser, and checks the result with GoogleTest's macros. Its
// seeds are in test/fuzz/corpus/NAME.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "agent/kube/json.h"
#include "test/support/support.h"

namespace spillway::fuzz {

using Check = std::function<void(const std::string& input)>;

std::map<std::string, Check>& Targets();

// Declare one at namespace scope.
struct Target {
  Target(const char* name, Check check) { Targets()[name] = std::move(check); }
};

// Writes a file in a folder that lasts as long as the process, and returns its path.
std::string WriteScratch(const std::string& name, absl::string_view text);
const std::string& ScratchFolder();

// A string as it is, and anything else as JSON. It lets a seed hold the JSON of an annotation as
// structure, which the fuzzer can mutate.
std::string AsText(const kube::Json& json);

// Whether `text` may go to a terminal or a log as it is.
bool IsPrintable(absl::string_view text);

}  // namespace spillway::fuzz
