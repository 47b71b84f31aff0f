#include "agent/rollingset/convert/manifest_text.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <utility>

#include "agent/base/text.h"
#include "agent/config/yaml_tree.h"
#include "agent/rollingset/api/keys.h"
#include "agent/rollingset/convert/yaml_editor.h"
#include "sdk/status_macros.h"

namespace spillway::rollingset {
namespace {

using config::YamlNode;
using NodeKind = YamlNode::Kind;

// Null unless `map` has the key.
YamlNode* Child(YamlNode* map, absl::string_view key) {
  if (!map || map->kind != NodeKind::kMap) return nullptr;
  const auto found = absl::c_find_if(map->children, [&](const auto& e) { return e.key == key; });
  return found == map->children.end() ? nullptr : &*found;
}

std::string Word(YamlNode* map, absl::string_view key) {
  const YamlNode* value = Child(map, key);
  return value && value->kind == NodeKind::kScalar ? value->text : "";
}

// Whether a field of kOwnFields says only what leaving it out would.
bool IsDefault(const YamlNode& field) {
  if (field.key == "standby")
    return absl::c_all_of(field.children, [](const YamlNode& pool) { return pool.text == "0"; });
  return field.kind == NodeKind::kNull || field.text == "100" || field.text == "InPlaceIfPossible";
}

class Converter {
 public:
  Converter(YamlEditor& editor, absl::string_view file, const Direction& direction,
            const std::set<std::string>& names)
      : editor_(editor), file_(file), direction_(direction), names_(names) {}

  absl::StatusOr<ConvertedText> Run() {
    for (YamlNode& document : editor_.documents()) SPILLWAY_RETURN_IF_ERROR(Collect(document));
    if (objects_.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(file_, ": holds no object; give a manifest with a ", direction_.from.name));
    }
    for (YamlNode* object : objects_) SPILLWAY_RETURN_IF_ERROR(ConvertWorkload(*object));
    for (YamlNode* object : objects_) Retarget(*object);
    for (const std::string& name : names_) {
      if (seen_.contains(name)) continue;
      return absl::NotFoundError(absl::StrCat(file_, ": no ", direction_.from.name,
                                              " has metadata.name ", Printable(name),
                                              "; check the name, or give none to convert all"));
    }
    if (seen_.empty()) {
      notes_.push_back(absl::StrCat(file_, ": holds no ", direction_.from.name,
                                    ", so nothing has changed; --to sets the direction"));
    }
    SPILLWAY_ASSIGN_OR_RETURN(std::string text, editor_.Text());
    return ConvertedText{std::move(text), std::move(notes_)};
  }

 private:
  std::string About(const YamlNode& node, const std::string& message) const {
    return absl::StrCat(file_, ":", node.line, ": ", Printable(message, 512));
  }
  absl::Status Error(const YamlNode& node, const std::string& message) const {
    return absl::InvalidArgumentError(About(node, message));
  }

  absl::Status Collect(YamlNode& node) {
    const std::string kind = Word(&node, "kind");
    YamlNode* items = kind.ends_with("List") ? Child(&node, "items") : nullptr;
    if (node.kind == NodeKind::kList) items = &node;
    if (items) {
      for (YamlNode& item : items->children) {
        if (kind != "List" && !kind.empty() && !Child(&item, "kind"))
          return Error(item,
                       "the items of this " + kind + " have no kind; save it with kubectl get");
        SPILLWAY_RETURN_IF_ERROR(Collect(item));
      }
    } else if (node.kind != NodeKind::kMap) {
      return Error(node,
                   "not a Kubernetes object, which has apiVersion and kind; remove this text");
    } else if (kind.empty()) {
      return Error(node, "kind is missing; add it, or leave out what is not a Kubernetes object");
    } else {
      objects_.push_back(&node);
    }
    return absl::OkStatus();
  }

  absl::Status ConvertWorkload(YamlNode& object) {
    const WorkloadKind& from = direction_.from;
    const std::string kind = Word(&object, "kind");
    const std::string version = Word(&object, "apiVersion");
    const std::string name = Word(Child(&object, "metadata"), "name");
    if (!names_.empty() && !names_.contains(name)) return absl::OkStatus();
    if (Means(version, kind, direction_.to) && names_.contains(name)) seen_.insert(name);
    if (!absl::EqualsIgnoreCase(kind, from.name)) return absl::OkStatus();
    // Another project's group has a dot in it.
    const std::string group = version.substr(0, version.find('/'));
    if (absl::StrContains(group, '.') && group != "spillway.dev") return absl::OkStatus();
    if (kind != from.name)
      return Error(*Child(&object, "kind"), absl::StrCat("kind: write ", from.name));
    if (version != from.api_version) {
      return Error(
          version.empty() ? object : *Child(&object, "apiVersion"),
          absl::StrCat("apiVersion of ", kind, " ", name, " is ",
                       version.empty() ? "missing" : version, "; write ", from.api_version));
    }
    for (const char* key : {"metadata", "spec"}) {
      if (const YamlNode* part = Child(&object, key); part && part->kind != NodeKind::kMap)
        return Error(*part, absl::StrCat(key, " must hold keys; check the indentation below it"));
    }
    seen_.insert(name);
    converted_.emplace(Word(Child(&object, "metadata"), "namespace"), name);
    editor_.Set(object, "apiVersion", direction_.to.api_version);
    editor_.Set(object, "kind", direction_.to.name);
    if (direction_.to_deployment()) DropOwnFields(Child(&object, "spec"));
    DropServerFields(object);
    return absl::OkStatus();
  }

  void DropOwnFields(YamlNode* spec) {
    if (!spec) return;
    YamlNode* strategy = Child(spec, "strategy");
    std::set<std::string> of_spec;
    std::set<std::string> of_strategy;
    for (const OwnField& own : kOwnFields) {
      const YamlNode* field = Child(*own.parent ? strategy : spec, own.key);
      if (!field) continue;
      (*own.parent ? of_strategy : of_spec).insert(own.key);
      if (!IsDefault(*field))
        notes_.push_back(About(*field, field->key + " is dropped: a Deployment has no such field"));
    }
    // A stored set has both, and a Deployment may not.
    if (Word(strategy, "type") == "Recreate" && Child(strategy, "rollingUpdate"))
      of_strategy.insert("rollingUpdate");
    if (!of_strategy.empty() && of_strategy.size() == strategy->children.size()) {
      of_spec.insert("strategy");
    } else if (strategy) {
      editor_.Remove(*strategy, of_strategy);
    }
    editor_.Remove(*spec, of_spec);
  }

  // What `kubectl get` adds describes the old object, and the API server would refuse some of it.
  void DropServerFields(YamlNode& object) {
    YamlNode* metadata = Child(&object, "metadata");
    if (Child(metadata, "uid") || Child(metadata, "resourceVersion")) {
      std::set<std::string> keys = {"uid",           "resourceVersion",   "generation",
                                    "managedFields", "creationTimestamp", "selfLink"};
      const std::set<std::string> stale = {kLastApplied, kRevisionNumber, kConvertedFrom};
      if (YamlNode* annotations = Child(metadata, "annotations")) {
        if (absl::c_all_of(annotations->children, [&](auto& e) { return stale.contains(e.key); })) {
          keys.insert("annotations");
        } else {
          editor_.Remove(*annotations, stale);
        }
      }
      keys.insert("finalizers");
      editor_.Remove(*metadata, keys);
    }
    if (const YamlNode* status = Child(&object, "status"); status && !status->children.empty())
      editor_.Remove(object, {"status"});
  }

  void Retarget(YamlNode& object) {
    const std::string kind = Word(&object, "kind");
    const auto* scaler = absl::c_find_if(kAutoscalerKinds, [&](auto& k) { return kind == k.name; });
    if (scaler == kAutoscalerKinds.end()) return;
    YamlNode* target = Child(Child(&object, "spec"), scaler->reference);
    const std::string name = Word(target, "name");
    if (name.empty() || !Means(Word(target, "apiVersion"), Word(target, "kind"), direction_.from))
      return;
    const std::string ns = Word(Child(&object, "metadata"), "namespace");
    const bool beside = absl::c_any_of(converted_, [&](const auto& other) {
      return other.second == name && (other.first == ns || other.first.empty() || ns.empty());
    });
    if (beside || names_.contains(name)) {
      seen_.insert(name);
      editor_.Set(*target, "apiVersion", direction_.to.api_version);
      editor_.Set(*target, "kind", direction_.to.name);
    } else if (names_.empty()) {
      notes_.push_back(About(
          *target, absl::StrCat(target->key, " still means ", direction_.from.name, " ", name,
                                ", which is not in this file; to change it, give that name")));
    }
  }

  YamlEditor& editor_;
  const absl::string_view file_;
  const Direction& direction_;
  const std::set<std::string>& names_;
  std::vector<YamlNode*> objects_;
  std::set<std::pair<std::string, std::string>> converted_;  // Namespaces and names.
  std::set<std::string> seen_;
  std::vector<std::string> notes_;
};

// JSON objects one after another, as jq writes them, are no YAML. A List of them is, and keeps
// their line numbers.
std::string WithStreamAsList(absl::string_view text) {
  std::string items(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (!items.starts_with('{') ||
      absl::StrReplaceAll({{"}\n{", "},\n{"}, {"}\r\n{", "},\r\n{"}}, &items) == 0) {
    return std::string(text);
  }
  return absl::StrCat(R"({"apiVersion": "v1", "kind": "List", "items": [)", items, "]}\n");
}

}  // namespace

absl::StatusOr<ConvertedText> ConvertText(absl::string_view text, absl::string_view file,
                                          const Direction& direction,
                                          const std::set<std::string>& names) {
  SPILLWAY_ASSIGN_OR_RETURN(YamlEditor editor, YamlEditor::Open(WithStreamAsList(text), file));
  return Converter(editor, file, direction, names).Run();
}

}  // namespace spillway::rollingset
