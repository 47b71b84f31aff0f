// Byte counts, and quantities and durations as Kubernetes users write them.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <compare>
#include <cstdint>
#include <string>

namespace spillway {

// An amount of memory. Signed, so that differences need no care.
class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(int64_t count) : count_(count) {}

  constexpr int64_t count() const { return count_; }
  constexpr double real() const { return static_cast<double>(count_); }

  friend constexpr auto operator<=>(Bytes, Bytes) = default;
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return Bytes(a.count_ + b.count_); }
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return Bytes(a.count_ - b.count_); }
  friend constexpr Bytes operator*(Bytes a, int64_t n) { return Bytes(a.count_ * n); }
  friend constexpr Bytes operator/(Bytes a, int64_t n) { return Bytes(a.count_ / n); }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }

 private:
  int64_t count_ = 0;
};

constexpr Bytes KiB(int64_t n) { return Bytes(n * 1024); }
constexpr Bytes MiB(int64_t n) { return KiB(n * 1024); }
constexpr Bytes GiB(int64_t n) { return MiB(n * 1024); }

// No machine has this much memory, and thousands of such amounts still add up without overflow.
inline constexpr Bytes kMaxPlausibleBytes = GiB(1 << 20);

// Parses a Kubernetes quantity such as "100m", "1.5Gi", "300M" or "1e3", in base units.
absl::StatusOr<double> ParseQuantity(absl::string_view text);

// Parses an amount of memory typed by a person. Refuses a negative one, and "300m", which is
// 0.3 bytes and surely meant "300M".
absl::StatusOr<Bytes> ParseBytes(absl::string_view text);

// For people, to three or four digits: "300Mi", "1.25Gi".
std::string FormatBytes(Bytes bytes);

// A quantity that parses back to exactly `bytes`.
std::string FormatBytesExactly(Bytes bytes);

// Parses "500ms", "1m30s", "1.5h" or "0". Any other bare number is refused: its unit is a guess.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);

// For people, dropping digits that do not matter: "12ms", "1.5s", "4m10s".
std::string FormatRoughly(absl::Duration duration);

}  // namespace spillway
