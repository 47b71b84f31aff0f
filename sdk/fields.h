// How a config struct describes its keys.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sdk/quantity.h"

namespace spillway {

// A config struct holds its defaults and has one method that names its keys:
//
//   void Describe(Fields& fields) {
//     fields.Duration("settle", &settle, "How long a balancer may keep sending.");
//     fields.Require(settle < delete_after, "settle", "must be less than deleteAfter");
//   }
//
// Loading, the effective config, the JSON Schema and the reference page all visit that method, so
// they cannot disagree. Each call has stored its value by the time it returns.
class Fields {
 public:
  enum class Type { kBool, kInteger, kNumber, kString, kDuration, kQuantity };

  // Errors from a `parse` function say what is wrong and the remedy. The loader adds the file, the
  // line and the key.
  struct ScalarField {
    Type type;
    // The present value as it would be written; empty if it is unset or derived.
    std::string text;
    std::function<absl::Status(absl::string_view)> parse;
    std::vector<std::string> choices;
  };
  // A written list replaces the default. One scalar reads as a list of one.
  struct ListField {
    std::vector<std::string> items;
    std::function<absl::Status(const std::vector<std::string>&)> parse;
  };
  // Written entries overlay the default's.
  struct MapField {
    Type type;
    std::map<std::string, std::string> entries;
    std::function<absl::Status(const std::string& key, absl::string_view value)> parse;
  };
  using Check = std::function<absl::Status(absl::string_view)>;

  virtual ~Fields() = default;

  virtual void Scalar(absl::string_view key, const ScalarField& field, absl::string_view doc) = 0;
  virtual void List(absl::string_view key, const ListField& field, absl::string_view doc) = 0;
  virtual void Map(absl::string_view key, const MapField& field, absl::string_view doc) = 0;
  // The keys that `describe` names lie under `key`.
  virtual void Section(absl::string_view key, absl::string_view doc,
                       const std::function<void(Fields&)>& describe) = 0;
  // A rule across keys. Unless it holds, `message` is reported against `key`.
  virtual void Require(bool holds, absl::string_view key, absl::string_view message) = 0;

  void Bool(absl::string_view key, bool* value, absl::string_view doc);
  void Int(absl::string_view key, int* value, absl::string_view doc, int min = 0,
           int max = 1'000'000'000);
  void Duration(absl::string_view key, absl::Duration* value, absl::string_view doc,
                absl::Duration min = absl::ZeroDuration(),
                absl::Duration max = absl::Hours(24 * 365));
  // A termination grace, or the word "pod" for none: the pod's own.
  void Grace(absl::string_view key, std::optional<absl::Duration>* value, absl::string_view doc);
  void Memory(absl::string_view key, Bytes* value, absl::string_view doc);
  void String(absl::string_view key, std::string* value, absl::string_view doc,
              const Check& check = {});
  void Choice(absl::string_view key, std::string* value, const std::vector<std::string>& choices,
              absl::string_view doc);
  void Strings(absl::string_view key, std::vector<std::string>* value, absl::string_view doc,
               const Check& check_each = {});
  void StringMap(absl::string_view key, std::map<std::string, std::string>* value,
                 absl::string_view doc);

  template <typename Config>
  void Nested(absl::string_view key, Config* config, absl::string_view doc) {
    Section(key, doc, [config](Fields& fields) { config->Describe(fields); });
  }

  // Accepts exactly these words.
  static Check OneOf(std::vector<std::string> choices);
};

}  // namespace spillway
