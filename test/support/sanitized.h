#pragma once

namespace spillway::test {

// A sanitized build runs many times slower, so a simulation takes fewer seeds there.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

}  // namespace spillway::test
