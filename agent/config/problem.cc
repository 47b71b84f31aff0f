#include "agent/config/problem.h"

#include <absl/strings/str_cat.h>

#include "agent/base/text.h"

namespace spillway::config {

std::string Problem::ToString() const {
  return Printable(absl::StrCat(file, line > 0 ? absl::StrCat(":", line) : "", ": ", key,
                                key.empty() ? "" : ": ", message));
}

}  // namespace spillway::config
