#include "sdk/file.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "sdk/status_macros.h"

namespace spillway {
namespace {

absl::Status WriteAll(const Fd& fd, absl::string_view path, absl::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(fd.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) return ErrnoStatus(path);
    if (written > 0) text.remove_prefix(written);
  }
  return absl::OkStatus();
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

absl::Status ErrnoStatus(absl::string_view what) { return absl::ErrnoToStatus(errno, what); }

absl::Status ReadAll(const Fd& fd, absl::string_view path, size_t limit, std::string& text) {
  text.clear();
  bool seekable = true;
  for (char chunk[8192];;) {
    const ssize_t size = seekable
                             ? pread(fd.get(), chunk, sizeof chunk, static_cast<off_t>(text.size()))
                             : read(fd.get(), chunk, sizeof chunk);
    if (size == 0) return absl::OkStatus();
    if (size < 0) {
      if (errno == ESPIPE && std::exchange(seekable, false)) continue;
      if (errno == EINTR) continue;
      return ErrnoStatus(path);
    }
    if (text.size() + size > limit) {
      return absl::OutOfRangeError(absl::StrCat(path, ": longer than ", limit, " bytes"));
    }
    text.append(chunk, size);
  }
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return ErrnoStatus(path);
  std::string text;
  SPILLWAY_RETURN_IF_ERROR(ReadAll(fd, path, limit, text));
  return text;
}

absl::Status WriteExistingFile(const std::string& path, absl::string_view text) {
  const Fd fd(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  return fd ? WriteAll(fd, path, text) : ErrnoStatus(path);
}

absl::Status WriteFileAtomically(const std::string& path, absl::string_view text, int mode) {
  SPILLWAY_RETURN_IF_ERROR(MakeDirectories(std::filesystem::path(path).parent_path()));
  std::string temporary = path + ".XXXXXX";
  const Fd fd(mkostemp(temporary.data(), O_CLOEXEC));
  if (!fd) return ErrnoStatus(path);
  absl::Status status = WriteAll(fd, path, text);
  if (status.ok() && (fchmod(fd.get(), mode) != 0 || fdatasync(fd.get()) != 0 ||
                      rename(temporary.c_str(), path.c_str()) != 0)) {
    status = ErrnoStatus(path);
  }
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

absl::Status MakeDirectories(const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  return absl::ErrnoToStatus(error.value(), path);
}

absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator it(path, error), end; !error && it != end;
       it.increment(error)) {
    names.push_back(it->path().filename());
  }
  if (error) return absl::ErrnoToStatus(error.value(), path);
  std::sort(names.begin(), names.end());
  return names;
}

bool IsDirectory(const std::string& path) {
  struct stat info;
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

}  // namespace spillway
