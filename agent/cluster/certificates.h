// The webhook's self-issued certificates, and the rule that rotates them.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <string>

namespace spillway::cluster {

inline constexpr absl::Duration kCertificateLife = absl::Hours(24 * 365);
// For every API server to load a new bundle.
inline constexpr absl::Duration kTrustDelay = absl::Minutes(1);

// In PEM.
struct KeyPair {
  friend bool operator==(const KeyPair&, const KeyPair&) = default;

  std::string certificate;
  std::string key;
};

// What the Secret holds. Each certificate has a CA of its own, whose key is never kept.
struct Certificates {
  friend bool operator==(const Certificates&, const Certificates&) = default;

  std::string bundle;
  KeyPair serving;
  // During a rotation: the successor, and since when every caBundle has held its CA.
  KeyPair next;
  absl::Time next_trusted_at = absl::InfiniteFuture();
};

// When a certificate ends, if it is valid now for `host`, matches its key and chains to `bundle`.
absl::StatusOr<absl::Time> Verify(const KeyPair& pair, const std::string& bundle,
                                  const std::string& host, absl::Time now);

// The next step of the rotation, or `stored` if none is due. `published` says that every webhook
// configuration has `stored.bundle`.
absl::StatusOr<Certificates> Advance(Certificates stored, const std::string& host, bool published,
                                     absl::Time now);

}  // namespace spillway::cluster
