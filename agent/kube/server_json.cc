#include "agent/kube/server_json.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

namespace spillway::kube {
namespace {

std::string DumpFloat(double number) {
  const double size = std::abs(number);
  const bool exponent = size != 0 && (size < 1e-6 || size >= 1e21);
  char text[64];
  char* end = std::to_chars(text, std::end(text), number,
                            exponent ? std::chars_format::scientific : std::chars_format::fixed)
                  .ptr;
  return absl::StrReplaceAll(std::string(text, end), {{"e-0", "e-"}});
}

}  // namespace

std::string DumpAsServer(const Json& json) {
  if (json.is_number_float()) return DumpFloat(json.get<double>());
  if (!json.is_structured()) {
    return absl::StrReplaceAll(Dump(json), {{"&", "\\u0026"},
                                            {"<", "\\u003c"},
                                            {">", "\\u003e"},
                                            {"\u2028", "\\u2028"},
                                            {"\u2029", "\\u2029"}});
  }
  // Both libraries sort keys by their bytes.
  std::vector<std::string> parts;
  for (const auto& item : json.items()) {
    parts.push_back((json.is_object() ? DumpAsServer(item.key()) + ":" : "") +
                    DumpAsServer(item.value()));
  }
  return absl::StrCat(json.is_object() ? "{" : "[", absl::StrJoin(parts, ","),
                      json.is_object() ? "}" : "]");
}

}  // namespace spillway::kube
