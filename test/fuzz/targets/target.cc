#include "test/fuzz/targets/target.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "agent/base/text.h"

namespace spillway::fuzz {

std::map<std::string, Check>& Targets() {
  static std::map<std::string, Check> targets;
  return targets;
}

const std::string& ScratchFolder() {
  static const test::TempDir kFolder;
  return kFolder.path();
}

std::string WriteScratch(const std::string& name, absl::string_view text) {
  const std::filesystem::path path = ScratchFolder() + "/" + name;
  std::filesystem::create_directories(path.parent_path());
  // Truncating would make some file systems flush.
  std::filesystem::remove(path);
  std::ofstream(path) << text;
  return path;
}

std::string AsText(const kube::Json& json) {
  return json.is_string() ? json.get<std::string>() : kube::Dump(json);
}

bool IsPrintable(absl::string_view text) { return Printable(text, text.size() + 1) == text; }

}  // namespace spillway::fuzz
