#include "agent/base/log.h"

#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "agent/base/text.h"

namespace spillway::log {
namespace {

std::atomic<Level> least_level = Level::kInfo;
std::atomic<bool> as_json = false;

constexpr const char* kLevelNames[] = {"debug", "info", "warning", "error"};

void Emit(const std::string& line) {
  static spdlog::logger* const kLogger = [] {
    auto* logger = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern("%v");
    return logger;
  }();
  kLogger->log(spdlog::level::info, spdlog::string_view_t(line));
}

std::string Now() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
}

std::string JsonMembers(Level level, absl::string_view message) {
  return absl::StrCat(
      R"("time":")", Now(), R"(","level":")", kLevelNames[static_cast<int>(level)], R"(","msg":")",
      absl::StrReplaceAll(Printable(message), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

}  // namespace

void Configure(Level least, bool json) {
  least_level = least;
  as_json = json;
}

void Write(Level level, absl::string_view message) {
  if (level < least_level) return;
  Emit(as_json ? absl::StrCat("{", JsonMembers(level, message), "}")
               : absl::StrCat(Now(), " ", kLevelNames[static_cast<int>(level)], " ",
                              Printable(message)));
}

void Record(absl::string_view message, absl::string_view key, absl::string_view json) {
  Emit(absl::StrCat("{", JsonMembers(Level::kInfo, message), ",\"", key, "\":", json, "}"));
}

}  // namespace spillway::log
