#include "agent/ipgc/address.h"

#include <absl/algorithm/container.h>
#include <arpa/inet.h>

#include <algorithm>

namespace spillway::ipgc {
namespace {

constexpr std::array<uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

}  // namespace

std::optional<Address> Address::Parse(absl::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != absl::string_view::npos) {
    return std::nullopt;
  }
  absl::c_copy(text, terminated.begin());
  Address address;
  if (inet_pton(AF_INET, terminated.data(), &address.bytes_[kMappedPrefix.size()]) == 1) {
    absl::c_copy(kMappedPrefix, address.bytes_.begin());
    return address;
  }
  if (inet_pton(AF_INET6, terminated.data(), address.bytes_.data()) == 1) return address;
  return std::nullopt;
}

std::optional<Address> Address::ParseWithPrefix(absl::string_view text) {
  return Parse(text.substr(0, text.find('/')));
}

std::string Address::ToString() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes_.begin())) {
    inet_ntop(AF_INET, &bytes_[kMappedPrefix.size()], text.data(), text.size());
  } else {
    inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
  }
  return text.data();
}

}  // namespace spillway::ipgc
