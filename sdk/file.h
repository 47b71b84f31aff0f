// Descriptors and whole files. Errors name the path; a missing file is NotFound.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <string>
#include <utility>
#include <vector>

namespace spillway {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// The present errno as a status: "WHAT: No such file or directory".
absl::Status ErrnoStatus(absl::string_view what);

// Replaces `text` with the descriptor's content from offset 0, reusing its capacity. Reads until
// end of file, because the kernel hands out long /proc files a page at a time.
absl::Status ReadAll(const Fd& fd, absl::string_view path, size_t limit, std::string& text);

// Refuses a file longer than `limit` bytes.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit = 16 << 20);

// One write to a file that exists, as cgroup files want.
absl::Status WriteExistingFile(const std::string& path, absl::string_view text);

// Creates the folders, then replaces the file so that a crash leaves the old or the new content.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view text, int mode = 0644);

absl::Status MakeDirectories(const std::string& path);

// The names in a directory, sorted.
absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);

bool IsDirectory(const std::string& path);

}  // namespace spillway
