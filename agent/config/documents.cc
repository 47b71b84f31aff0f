#include "agent/config/documents.h"

#include <absl/strings/ascii.h>

#include <nlohmann/json.hpp>

#include "agent/config/yaml_tree.h"

namespace spillway::config {
namespace {

nlohmann::json ScalarToJson(const YamlNode& node) {
  if (node.quoted) return node.text;
  const std::string lower = absl::AsciiStrToLower(node.text);
  if (lower == "true" || lower == "false") return lower == "true";
  if (absl::ascii_isdigit(node.text.back())) {
    nlohmann::json number = nlohmann::json::parse(node.text, nullptr, /*allow_exceptions=*/false);
    if (number.is_number()) return number;
  }
  return node.text;
}

nlohmann::json ToJson(const YamlNode& node) {
  nlohmann::json result;
  switch (node.kind) {
    case YamlNode::Kind::kNull:
      break;
    case YamlNode::Kind::kScalar:
      result = ScalarToJson(node);
      break;
    case YamlNode::Kind::kList:
      result = nlohmann::json::array();
      for (const YamlNode& item : node.children) result.push_back(ToJson(item));
      break;
    case YamlNode::Kind::kMap:
      result = nlohmann::json::object();
      for (const YamlNode& entry : node.children) result[entry.key] = ToJson(entry);
      break;
  }
  return result;
}

}  // namespace

absl::StatusOr<std::vector<nlohmann::json>> ParseDocuments(absl::string_view text,
                                                           absl::string_view file) {
  const absl::StatusOr<std::vector<YamlNode>> trees = ParseYaml(text, file);
  if (!trees.ok()) return trees.status();
  std::vector<nlohmann::json> documents;
  for (const YamlNode& tree : *trees) documents.push_back(ToJson(tree));
  return documents;
}

absl::StatusOr<std::vector<nlohmann::json>> ReadDocuments(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadSourceFile(path);
  if (!text.ok()) return text.status();
  return ParseDocuments(*text, path);
}

}  // namespace spillway::config
