// What tests of every tier share.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/types.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "sdk/quantity.h"

#define EXPECT_OK(value) EXPECT_EQ(::spillway::test::StatusOf(value), ::absl::OkStatus())
#define ASSERT_OK(value) ASSERT_EQ(::spillway::test::StatusOf(value), ::absl::OkStatus())

namespace spillway {

inline void PrintTo(Bytes bytes, std::ostream* out) { *out << FormatBytesExactly(bytes); }

namespace test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// The message of a failed result, or "OK".
template <typename T>
std::string ErrorOf(const T& result) {
  return StatusOf(result).ok() ? "OK" : std::string(StatusOf(result).message());
}

// A new directory, removed with the object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  // Creates the folders on the way, replaces the file in one step, and returns its full path.
  std::string Write(const std::string& name, const std::string& text) const;

 private:
  std::string path_;
};

// Polls until `condition` holds. The limit is for a hang, not a measure of speed.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition,
                              absl::Duration limit = absl::Seconds(30));

// A program built beside this one, such as "spillway".
std::string BuiltProgram(const std::string& name);

// A child process, killed with the object. Its standard output and error go to one log.
class Process {
 public:
  explicit Process(const std::vector<std::string>& argv);
  Process(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool Running();
  void Signal(int signal);
  // The exit code, or 128 plus the signal.
  int Wait();
  std::string Output() const;

 private:
  TempDir dir_;
  pid_t pid_ = -1;
  int code_ = -1;
};

struct Outcome {
  int code;
  std::string output;
};
Outcome RunProgram(const std::vector<std::string>& argv);

}  // namespace test
}  // namespace spillway
