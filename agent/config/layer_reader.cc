#include "agent/config/layer_reader.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "agent/base/text.h"
#include "agent/config/suggest.h"
#include "sdk/status_macros.h"

namespace spillway::config {
namespace {

using Kind = YamlNode::Kind;

constexpr size_t kMaxQuotedBytes = 64;

absl::StatusOr<std::string> ScalarText(const YamlNode& node) {
  if (node.kind != Kind::kScalar) return WrongShape(node, "a single value");
  if (absl::StrContains(node.text, "\xE2\x80\x9C") ||
      absl::StrContains(node.text, "\xE2\x80\x98")) {
    return absl::InvalidArgumentError("has curly quotes, which are not quotes in YAML; type \"");
  }
  return node.text;
}

}  // namespace

absl::Status WrongShape(const YamlNode& found, absl::string_view wanted) {
  std::string what = found.kind == Kind::kList  ? "a list"
                     : found.kind == Kind::kMap ? "a map"
                                                : "nothing";
  if (found.kind == Kind::kScalar) {
    what = absl::StrCat("\"", Printable(found.text, kMaxQuotedBytes), "\"");
    if (found.text.find_first_of(":=") != std::string::npos) {
      what += "; write KEY: VALUE, with a space after the colon";
    }
  }
  return absl::InvalidArgumentError(absl::StrCat("expected ", wanted, ", but found ", what));
}

void LayerReader::ForEachValue(
    absl::string_view key, const std::function<absl::Status(const Layer&, const YamlNode&)>& read) {
  known_.emplace_back(key);
  for (const Layer& layer : layers_) {
    const YamlNode* value = layer.map->Find(key);
    if (value == nullptr || value->kind == Kind::kNull) continue;
    if (const absl::Status status = read(layer, *value); !status.ok()) {
      problems_.push_back({layer.file, value->line, absl::StrCat(layer.prefix, key),
                           std::string(status.message())});
    }
  }
}

void LayerReader::Scalar(absl::string_view key, const ScalarField& field, absl::string_view) {
  ForEachValue(key, [&](const Layer&, const YamlNode& value) -> absl::Status {
    SPILLWAY_ASSIGN_OR_RETURN(const std::string text, ScalarText(value));
    return field.parse(text);
  });
}

void LayerReader::List(absl::string_view key, const ListField& field, absl::string_view) {
  ForEachValue(key, [&](const Layer&, const YamlNode& value) -> absl::Status {
    if (value.kind == Kind::kMap) return WrongShape(value, "a list");
    std::vector<std::string> items;
    if (value.kind == Kind::kScalar && !value.text.empty()) {
      if (!value.quoted && absl::StrContains(value.text, ",")) {
        return absl::InvalidArgumentError("put a list in brackets, as in [a, b]");
      }
      SPILLWAY_ASSIGN_OR_RETURN(items.emplace_back(), ScalarText(value));
    }
    for (const YamlNode& item : value.children) {
      SPILLWAY_ASSIGN_OR_RETURN(items.emplace_back(), ScalarText(item));
    }
    return field.parse(items);
  });
}

void LayerReader::Map(absl::string_view key, const MapField& field, absl::string_view) {
  ForEachValue(key, [&](const Layer& layer, const YamlNode& value) {
    if (value.kind != Kind::kMap) return WrongShape(value, "a map");
    for (const YamlNode& entry : value.children) {
      const absl::StatusOr<std::string> text = ScalarText(entry);
      const absl::Status status = text.ok() ? field.parse(entry.key, *text) : text.status();
      if (status.ok()) continue;
      problems_.push_back({layer.file, entry.line,
                           absl::StrCat(layer.prefix, key, ".", Printable(entry.key, 256)),
                           std::string(status.message())});
    }
    return absl::OkStatus();
  });
}

void LayerReader::Section(absl::string_view key, absl::string_view,
                          const std::function<void(Fields&)>& describe) {
  std::vector<Layer> beneath;
  ForEachValue(key, [&](const Layer& layer, const YamlNode& value) {
    if (value.kind != Kind::kMap) return WrongShape(value, "keys indented beneath it");
    beneath.push_back({layer.file, absl::StrCat(layer.prefix, key, "."), &value});
    return absl::OkStatus();
  });
  LayerReader reader(std::move(beneath), problems_);
  describe(reader);
  reader.RejectUnknownKeys();
}

void LayerReader::Require(bool holds, absl::string_view key, absl::string_view message) {
  // A value that failed to load is still at its default, and would make the rule mislead.
  if (holds || layers_.empty() || problems_.size() > problems_before_) return;
  // The last layer tipped the balance, though perhaps with another of the rule's keys.
  const Layer& layer = layers_.back();
  const YamlNode* value = layer.map->Find(key);
  problems_.push_back({layer.file, value != nullptr ? value->line : layer.map->line,
                       absl::StrCat(layer.prefix, key), std::string(message)});
}

void LayerReader::RejectUnknownKeys(
    const std::function<std::vector<std::string>(const Layer&)>& also_known) {
  for (const Layer& layer : layers_) {
    std::vector<std::string> known = also_known ? also_known(layer) : std::vector<std::string>{};
    known.insert(known.end(), known_.begin(), known_.end());
    absl::c_sort(known);
    for (const YamlNode& entry : layer.map->children) {
      if (absl::c_binary_search(known, entry.key) || problems_.size() >= kMaxProblems) continue;
      problems_.push_back({layer.file, entry.line,
                           layer.prefix + Printable(entry.key, kMaxQuotedBytes),
                           "unknown key; " + SuggestKey(entry.key, known)});
    }
  }
}

}  // namespace spillway::config
