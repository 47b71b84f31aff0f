#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace spillway::config {

// Reads YAML or JSON as people save it (CRLF, a byte-order mark, `---`, several documents, anchors
// and merges) into one JSON value a document. Empty documents are left out.
//
// An unquoted true, false, null or decimal number gets that type, and every other scalar is a
// string. Duplicate keys, UTF-16 and input over the limits in yaml_tree.h are errors. An error
// starts with "FILE:LINE: " and names the cause.
absl::StatusOr<std::vector<nlohmann::json>> ParseDocuments(absl::string_view text,
                                                           absl::string_view file);

absl::StatusOr<std::vector<nlohmann::json>> ReadDocuments(const std::string& path);

}  // namespace spillway::config
