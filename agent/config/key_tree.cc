#include "agent/config/key_tree.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "agent/config/snapshot.h"

namespace spillway::config {
namespace {

class KeyCollector final : public Fields {
 public:
  KeyCollector(std::vector<Key>& keys, const Refill& refill, std::vector<std::string> path)
      : keys_(keys), refill_(refill), path_(std::move(path)) {}

  void Scalar(absl::string_view name, const ScalarField& field, absl::string_view doc) override {
    Key& key = Add(name, doc, Key::Shape::kScalar);
    key.type = field.type;
    key.text = field.text;
    key.choices = field.choices;
  }
  void List(absl::string_view name, const ListField& field, absl::string_view doc) override {
    Add(name, doc, Key::Shape::kList).items = field.items;
  }
  void Map(absl::string_view name, const MapField& field, absl::string_view doc) override {
    Key& key = Add(name, doc, Key::Shape::kMap);
    key.type = field.type;
    key.entries = field.entries;
  }
  void Section(absl::string_view name, absl::string_view doc,
               const std::function<void(Fields&)>& describe) override {
    std::vector<std::string> path = path_;
    path.emplace_back(name);
    if (refill_) refill_(path, describe);
    KeyCollector beneath(Add(name, doc, Key::Shape::kSection).children, refill_, std::move(path));
    describe(beneath);
  }
  void Require(bool, absl::string_view, absl::string_view) override {}

 private:
  Key& Add(absl::string_view name, absl::string_view doc, Key::Shape shape) {
    Key& key = keys_.emplace_back();
    key.name = std::string(name);
    key.doc = std::string(doc);
    key.shape = shape;
    return key;
  }

  std::vector<Key>& keys_;
  const Refill& refill_;
  const std::vector<std::string> path_;
};

nlohmann::json ScalarValue(Fields::Type type, const std::string& text) {
  if (type == Fields::Type::kBool || type == Fields::Type::kInteger ||
      type == Fields::Type::kNumber) {
    nlohmann::json value = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!value.is_discarded()) return value;
  }
  return text;
}

}  // namespace

std::vector<Key> CollectKeys(const Describe& describe, const Refill& refill) {
  std::vector<Key> keys;
  KeyCollector collector(keys, refill, {});
  describe(collector);
  return keys;
}

std::vector<Key> DefaultKeys() {
  std::vector<Key> keys = CollectKeys([](Fields& fields) {
    for (const SectionType& section : RegisteredSections()) {
      fields.Section(section.key, section.doc, section.visit);
    }
  });
  std::sort(keys.begin(), keys.end(), [](const Key& a, const Key& b) { return a.name < b.name; });
  return keys;
}

nlohmann::json ValueOf(const Key& key) {
  if (key.shape == Key::Shape::kList) return key.items;
  if (key.shape == Key::Shape::kScalar) {
    return key.text.empty() ? nlohmann::json() : ScalarValue(key.type, key.text);
  }
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [name, text] : key.entries) object[name] = ScalarValue(key.type, text);
  for (const Key& child : key.children) object[child.name] = ValueOf(child);
  return object;
}

void WalkKeys(const std::vector<Key>& keys, const std::string& prefix,
              const std::function<void(const std::string& path, const Key&)>& visit) {
  for (const Key& key : keys) {
    visit(prefix + key.name, key);
    WalkKeys(key.children, prefix + key.name + ".", visit);
  }
}

}  // namespace spillway::config
