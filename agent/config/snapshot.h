// One validated configuration, and how modules declare their part of it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <typeindex>
#include <vector>

#include "sdk/fields.h"

namespace spillway::config {

// Immutable and cheap to copy. A default-constructed one holds every default.
class Snapshot {
 public:
  // The section whose struct is T. The reference lives as long as any copy of this snapshot.
  template <typename T>
  const T& Get() const {
    static const T kDefaults{};
    const auto found = sections_.find(typeid(T));
    return found == sections_.end() ? kDefaults : *static_cast<const T*>(found->second.get());
  }

  // A copy with one section replaced.
  template <typename T>
  Snapshot With(T section) const {
    Snapshot copy = *this;
    copy.sections_[typeid(T)] = std::make_shared<T>(std::move(section));
    return copy;
  }

  // The effective configuration, with every key.
  const std::string& json() const { return json_; }
  // Equal for equal effective configurations.
  const std::string& hash() const { return hash_; }

 private:
  friend struct SnapshotBuilder;

  std::map<std::type_index, std::shared_ptr<const void>> sections_;
  std::string json_ = "{}";
  std::string hash_;
};

// A top-level key of the config file.
struct SectionType {
  std::string key;
  std::string doc;
  std::type_index type;
  // Visits a struct that starts at its defaults, and returns it.
  std::function<std::shared_ptr<const void>(Fields&)> visit;
  // Visits a copy of a struct that `visit` returned.
  std::function<void(const void*, Fields&)> inspect;
};

std::vector<SectionType>& RegisteredSections();

// Declare one at namespace scope: const config::Section<DrainConfig> kSection("drain", "...");
template <typename T>
struct Section {
  Section(const char* key, const char* doc) {
    const auto visit = [](Fields& fields) {
      auto section = std::make_shared<T>();
      section->Describe(fields);
      return section;
    };
    const auto inspect = [](const void* section, Fields& fields) {
      T(*static_cast<const T*>(section)).Describe(fields);
    };
    RegisteredSections().push_back({key, doc, typeid(T), visit, inspect});
  }
};

}  // namespace spillway::config
