#pragma once

#include <string>
#include <vector>

#include "agent/config/problem.h"
#include "agent/config/yaml_tree.h"
#include "sdk/fields.h"

namespace spillway::config {

// One map of settings, and where it was written.
struct Layer {
  std::string file;
  std::string prefix;  // its dotted path, ending in a dot unless it is the top of a file
  const YamlNode* map = nullptr;
};

// Fills a config struct from layers, later ones over earlier ones. Every layer's values are
// checked, whether or not a later one replaces them.
class LayerReader final : public Fields {
 public:
  LayerReader(std::vector<Layer> layers, std::vector<Problem>& problems)
      : layers_(std::move(layers)), problems_(problems), problems_before_(problems.size()) {}

  void Scalar(absl::string_view key, const ScalarField& field, absl::string_view doc) override;
  void List(absl::string_view key, const ListField& field, absl::string_view doc) override;
  void Map(absl::string_view key, const MapField& field, absl::string_view doc) override;
  void Section(absl::string_view key, absl::string_view doc,
               const std::function<void(Fields&)>& describe) override;
  void Require(bool holds, absl::string_view key, absl::string_view message) override;

  // Reports the keys that no call has named. `also_known` gives a layer's further keys.
  void RejectUnknownKeys(
      const std::function<std::vector<std::string>(const Layer&)>& also_known = {});

 private:
  // Calls `read` for each layer that gives `key` a value.
  void ForEachValue(absl::string_view key,
                    const std::function<absl::Status(const Layer&, const YamlNode&)>& read);

  const std::vector<Layer> layers_;
  std::vector<Problem>& problems_;
  const size_t problems_before_;
  std::vector<std::string> known_;
};

// The error for a value of the wrong shape. `wanted` is such as "a list".
absl::Status WrongShape(const YamlNode& found, absl::string_view wanted);

}  // namespace spillway::config
