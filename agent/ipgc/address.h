#pragma once

#include <absl/strings/string_view.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace spillway::ipgc {

// An IPv4 or IPv6 address. Two spellings of one address are equal.
class Address {
 public:
  // Nothing unless `text` is exactly one bare address.
  static std::optional<Address> Parse(absl::string_view text);
  // Also accepts, and drops, a prefix length: 10.0.0.5/24.
  static std::optional<Address> ParseWithPrefix(absl::string_view text);

  std::string ToString() const;

  friend auto operator<=>(const Address&, const Address&) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Address& address) {
    return Hash::combine_contiguous(std::move(hash), address.bytes_.data(), address.bytes_.size());
  }

 private:
  std::array<uint8_t, 16> bytes_{};  // IPv4 in its mapped form, ::ffff:a.b.c.d
};

}  // namespace spillway::ipgc
