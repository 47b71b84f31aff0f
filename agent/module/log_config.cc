#include "agent/module/log_config.h"

#include <absl/algorithm/container.h>

#include "agent/base/log.h"

namespace spillway::module {
namespace {

// In the order of log::Level.
std::vector<std::string> LevelNames() { return {"debug", "info", "warning", "error"}; }

struct LogConfig {
  std::string level = "info";
  std::string format = "text";

  void Describe(Fields& fields) {
    fields.Choice("level", &level, LevelNames(), "The least severe entries to write.");
    fields.Choice("format", &format, {"text", "json"},
                  "How entries are written. Eviction decisions are JSON in both formats.");
  }
};

const config::Section<LogConfig> kSection("log", "Logging, to standard error.");

}  // namespace

void ApplyLogConfig(const config::Snapshot& config) {
  const auto& section = config.Get<LogConfig>();
  const std::vector<std::string> names = LevelNames();
  log::Configure(static_cast<log::Level>(absl::c_find(names, section.level) - names.begin()),
                 section.format == "json");
}

}  // namespace spillway::module
