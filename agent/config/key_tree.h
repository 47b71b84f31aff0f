// The keys of the config as plain data, from which its JSON, schema and reference are all made.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "sdk/fields.h"

namespace spillway::config {

inline constexpr char kApiVersion[] = "spillway.dev/v1alpha1";
inline constexpr char kKind[] = "Config";

struct Key {
  enum class Shape { kSection, kScalar, kList, kMap };

  std::string name;
  std::string doc;
  Shape shape = Shape::kSection;
  Fields::Type type = Fields::Type::kString;  // of a scalar, or of a map's values
  std::vector<std::string> choices;

  // The value: one of these, by shape.
  std::vector<Key> children;
  std::string text;
  std::vector<std::string> items;
  std::map<std::string, std::string> entries;
};

using Describe = std::function<void(Fields&)>;
// May set the values of the section at `path`, just before they are collected.
using Refill = std::function<void(const std::vector<std::string>& path, const Describe&)>;

// The keys that `describe` names, with their present values.
std::vector<Key> CollectKeys(const Describe& describe, const Refill& refill = {});

// Every registered section at its defaults, by name.
std::vector<Key> DefaultKeys();

// The key's value, in a form that loads back. Null for a scalar that is unset or derived.
nlohmann::json ValueOf(const Key& key);

// Calls `visit` for each key beneath `keys`, parents first, with its dotted path.
void WalkKeys(const std::vector<Key>& keys, const std::string& prefix,
              const std::function<void(const std::string& path, const Key&)>& visit);

}  // namespace spillway::config
