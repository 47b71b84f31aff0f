// The process's log, on standard error: one line an entry, as text or JSON. Any thread may write,
// and a write may block unless a Background exists. Arguments are joined as by absl::StrCat, and
// made printable.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>

#include <string>

namespace spillway::log {

enum class Level { kDebug, kInfo, kWarning, kError };

void Configure(Level least, bool json);
void Write(Level level, absl::string_view message);

// While one exists, lines are written from another thread, and dropped if too many wait. Its
// destructor waits briefly for the rest. Make it after HoldTerminationSignals.
class Background {
 public:
  Background();
  Background(const Background&) = delete;
  ~Background();
};

// For `spillway status`: why lines are not being written, or empty.
std::string Problem();

// A JSON line in either format, whatever the level: time, level, msg, and `json` under `key`.
void Record(absl::string_view message, absl::string_view key, absl::string_view json);

template <typename... Parts>
void Debug(const Parts&... parts) {
  Write(Level::kDebug, absl::StrCat(parts...));
}
template <typename... Parts>
void Info(const Parts&... parts) {
  Write(Level::kInfo, absl::StrCat(parts...));
}
template <typename... Parts>
void Warning(const Parts&... parts) {
  Write(Level::kWarning, absl::StrCat(parts...));
}
template <typename... Parts>
void Error(const Parts&... parts) {
  Write(Level::kError, absl::StrCat(parts...));
}

}  // namespace spillway::log
