// Errors that name a kernel file.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>

namespace spillway::kernel {

inline absl::Status InFile(absl::string_view path, const absl::Status& status) {
  return {status.code(), absl::StrCat(path, ": ", status.message())};
}

inline absl::Status Damaged(absl::string_view path, absl::string_view why) {
  return InFile(path, absl::DataLossError(why));
}

}  // namespace spillway::kernel
