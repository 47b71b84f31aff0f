#include "agent/config/last_good.h"

#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

#include "sdk/file.h"
#include "sdk/status_macros.h"

namespace spillway::config {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

std::string PathIn(const std::string& state_dir) { return state_dir + "/last-good-config.json"; }

json ToJson(const Source& source) { return {{"file", source.file}, {"text", source.text}}; }

Source ToSource(const json& source) {
  return {source.at("file").get<std::string>(), source.at("text").get<std::string>()};
}

}  // namespace

absl::Status SaveLastGood(const std::string& state_dir, const LastGood& config) {
  json saved = {
      {"version", kVersion}, {"main", ToJson(config.sources.main)}, {"hostFiles", json::array()}};
  for (const Source& source : config.sources.host_files)
    saved["hostFiles"].push_back(ToJson(source));
  if (config.labels.has_value()) saved["labels"] = *config.labels;
  return WriteFileAtomically(PathIn(state_dir),
                             saved.dump(-1, ' ', false, json::error_handler_t::replace), 0600);
}

absl::StatusOr<LastGood> ReadLastGood(const std::string& state_dir) {
  const std::string path = PathIn(state_dir);
  SPILLWAY_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  try {
    const json saved = json::parse(text);
    if (saved.at("version") != kVersion) {
      return absl::FailedPreconditionError(path + ": written by a later release");
    }
    LastGood config;
    config.sources.main = ToSource(saved.at("main"));
    for (const json& file : saved.at("hostFiles"))
      config.sources.host_files.push_back(ToSource(file));
    if (saved.contains("labels")) config.labels = saved["labels"].get<Labels>();
    return config;
  } catch (const json::exception& error) {
    return absl::DataLossError(absl::StrCat(path, ": ", error.what()));
  }
}

}  // namespace spillway::config
