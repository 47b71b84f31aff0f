// How large a JSON text would be once parsed, found without parsing it.
#pragma once

#include <absl/strings/string_view.h>

#include <cstddef>

namespace spillway::kube {

struct JsonShape {
  std::ptrdiff_t depth = 0;
  // An empty list or object counts twice.
  std::size_t values = 1;
};

JsonShape MeasureJson(absl::string_view text);

}  // namespace spillway::kube
