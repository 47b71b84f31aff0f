#include "agent/config/schema.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "agent/config/key_tree.h"
#include "agent/config/loader.h"

namespace spillway::config {
namespace {

using nlohmann::json;
using Shape = Key::Shape;
using Type = Fields::Type;

struct TypeInfo {
  const char* word;                     // for the reference
  std::vector<const char*> json_types;  // for the schema
};

TypeInfo InfoOf(Type type) {
  switch (type) {
    case Type::kBool:
      return {"boolean", {"boolean"}};
    case Type::kInteger:
      return {"integer", {"integer"}};
    case Type::kNumber:
      return {"number", {"number"}};
    case Type::kDuration:
      return {"duration", {"string", "integer"}};
    case Type::kQuantity:
      return {"quantity", {"string", "number"}};
    case Type::kString:
      break;
  }
  return {"string", {"string"}};
}

json ObjectSchema(json properties) {
  return {{"type", json::array({"object"})},
          {"additionalProperties", false},
          {"properties", std::move(properties)}};
}

json SchemaOf(const Key& key) {
  json schema;
  switch (key.shape) {
    case Shape::kSection:
      schema = ObjectSchema(json::object());
      for (const Key& child : key.children) schema["properties"][child.name] = SchemaOf(child);
      break;
    case Shape::kList:
      schema["type"] = json::array({"array", "string"});
      schema["items"]["type"] = "string";
      break;
    case Shape::kMap:
      schema["type"] = json::array({"object"});
      schema["additionalProperties"]["type"] = InfoOf(key.type).json_types;
      break;
    case Shape::kScalar:
      schema["type"] = InfoOf(key.type).json_types;
      if (key.type == Type::kDuration) {
        schema["pattern"] = "^(0|([0-9.]+ ?(ns|us|ms|s|m|h) ?)+)$";
        schema["maximum"] = 0;  // the only duration that needs no unit
      }
      if (!key.choices.empty()) {
        schema["enum"] = key.choices;
        schema["enum"].push_back(nullptr);
      }
      break;
  }
  schema["type"].push_back("null");  // a key with nothing after it keeps its default
  schema["description"] = key.doc;
  if (key.shape != Shape::kSection && !ValueOf(key).is_null()) schema["default"] = ValueOf(key);
  return schema;
}

json NodesSchema(json sections) {
  json& match = sections["match"] = ObjectSchema(json::object());
  match["minProperties"] = 1;
  match["properties"]["name"] = {{"type", "string"}, {"description", "The node's name."}};
  match["properties"]["labels"] = {
      {"type", "object"},
      {"description", "Labels that the node must all have."},
      {"additionalProperties", {{"type", json::array({"string", "number", "boolean"})}}}};
  json entry = ObjectSchema(std::move(sections));
  entry["required"] = json::array({"match"});
  return {{"type", json::array({"array", "null"})},
          {"description", "Settings for some nodes. Later matches override earlier ones."},
          {"maxItems", kMaxNodeEntries},
          {"items", std::move(entry)}};
}

std::string TypeCell(const Key& key) {
  if (key.shape == Shape::kList) return "list";
  if (key.shape == Shape::kMap) return absl::StrCat("map of ", InfoOf(key.type).word);
  if (key.choices.empty()) return InfoOf(key.type).word;
  return absl::StrCat("`", absl::StrJoin(key.choices, "`, `"), "`");
}

std::string DefaultCell(const Key& key) {
  if (!key.text.empty()) return absl::StrCat("`", key.text, "`");
  if (!key.items.empty()) return absl::StrCat("`", absl::StrJoin(key.items, "`, `"), "`");
  if (key.entries.empty()) return "";
  return absl::StrCat("`", absl::StrJoin(key.entries, "`, `", absl::PairFormatter(": ")), "`");
}

}  // namespace

std::string JsonSchema() {
  json definitions = json::object();
  json sections = json::object();
  for (const Key& section : DefaultKeys()) {
    definitions[section.name] = SchemaOf(section);
    sections[section.name]["$ref"] = "#/definitions/" + section.name;
  }
  json schema = ObjectSchema(sections);
  schema["type"].push_back("null");
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["title"] = "Spillway configuration";
  schema["definitions"] = std::move(definitions);
  schema["properties"]["apiVersion"]["const"] = kApiVersion;
  schema["properties"]["kind"]["const"] = kKind;
  schema["properties"]["nodes"] = NodesSchema(sections);
  return schema.dump(2) + "\n";
}

std::string ReferencePage() {
  std::string page =
      "# Configuration reference\n\n"
      "<!-- Written by `make docs` from the Describe methods of the config structs. -->\n\n"
      "Every key is optional. [Configuration](configuration.md) explains the file, its value types "
      "and\nhow to override keys for some nodes.\n";
  for (const Key& section : DefaultKeys()) {
    absl::StrAppend(&page, "\n## ", section.name, "\n\n", section.doc,
                    "\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n");
    WalkKeys(section.children, "", [&](const std::string& path, const Key& key) {
      absl::StrAppend(&page, "| `", path, "` | ", key.shape == Shape::kSection ? "" : TypeCell(key),
                      " | ", DefaultCell(key), " | ",
                      absl::StrReplaceAll(key.doc, {{"|", "\\|"}, {"\n", " "}}), " |\n");
    });
  }
  return page;
}

}  // namespace spillway::config
