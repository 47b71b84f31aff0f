#include "agent/base/log.h"

#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "agent/base/log_writer.h"
#include "agent/base/text.h"

namespace spillway::log {
namespace {

std::atomic<Level> least_level = Level::kInfo;
std::atomic<bool> as_json = false;
std::atomic<Writer*> background = nullptr;

constexpr const char* kLevelNames[] = {"debug", "info", "warning", "error"};

void ToStandardError(const std::string& line) {
  static spdlog::logger* const kLogger = [] {
    auto* logger = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern("%v");
    return logger;
  }();
  kLogger->log(spdlog::level::info, spdlog::string_view_t(line));
}

// Not through stdio: a write that is blocked would hold the stream's lock, which exit waits for.
void ToDescriptor(const std::string& line) {
  const std::string text = line + "\n";
  for (size_t done = 0; done < text.size();) {
    const ssize_t written = write(STDERR_FILENO, text.data() + done, text.size() - done);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return;
    done += static_cast<size_t>(written);
  }
}

void Emit(std::string line) {
  Writer* const writer = background;
  writer ? writer->Write(std::move(line)) : ToStandardError(line);
}

std::string Now() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
}

std::string JsonMembers(Level level, absl::string_view message) {
  return absl::StrCat(
      R"("time":")", Now(), R"(","level":")", kLevelNames[static_cast<int>(level)], R"(","msg":")",
      absl::StrReplaceAll(Printable(message), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string Format(Level level, absl::string_view message) {
  return as_json ? absl::StrCat("{", JsonMembers(level, message), "}")
                 : absl::StrCat(Now(), " ", kLevelNames[static_cast<int>(level)], " ",
                                Printable(message));
}

std::string Gap(int dropped) {
  return Format(Level::kWarning,
                absl::StrCat(dropped, " lines were dropped while standard error was blocked"));
}

}  // namespace

Background::Background() {
  static Writer* const kWriter = new Writer(ToDescriptor, Gap, 1 << 20);
  background = kWriter;
}

Background::~Background() { background.exchange(nullptr)->Flush(absl::Seconds(2)); }

std::string Problem() {
  const Writer* const writer = background;
  if (!writer || writer->BlockedFor() < absl::Seconds(2)) return "";
  return "standard error is blocked, so log lines wait or are dropped; check what reads the log";
}

void Configure(Level least, bool json) {
  least_level = least;
  as_json = json;
}

void Write(Level level, absl::string_view message) {
  if (level >= least_level) Emit(Format(level, message));
}

void Record(absl::string_view message, absl::string_view key, absl::string_view json) {
  Emit(absl::StrCat("{", JsonMembers(Level::kInfo, message), ",\"", key, "\":", json, "}"));
}

}  // namespace spillway::log
