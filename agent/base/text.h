// Keeps text from pods and plugins as text.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace spillway {

// One line of valid UTF-8 that is safe for a terminal, a log or an Event. Control characters,
// direction overrides and broken bytes become \xNN. Past `limit` bytes it ends in "...".
std::string Printable(absl::string_view text, size_t limit = 4096);

}  // namespace spillway
