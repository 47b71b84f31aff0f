#include "sdk/quantity.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <cmath>

#include "sdk/status_macros.h"

namespace spillway {
namespace {

struct Suffix {
  absl::string_view text;
  double factor;
};

constexpr Suffix kBinary[] = {{"Ei", 0x1p60}, {"Pi", 0x1p50}, {"Ti", 0x1p40},
                              {"Gi", 0x1p30}, {"Mi", 0x1p20}, {"Ki", 0x1p10}};
constexpr Suffix kDecimal[] = {{"", 1},    {"n", 1e-9}, {"u", 1e-6}, {"m", 1e-3}, {"k", 1e3},
                               {"M", 1e6}, {"G", 1e9},  {"T", 1e12}, {"P", 1e15}, {"E", 1e18}};

absl::Status Invalid(absl::string_view text, absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat("\"", text.substr(0, 64), "\" ", why));
}

}  // namespace

absl::StatusOr<double> ParseQuantity(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const absl::string_view digits = text.substr(0, text.find_first_not_of("+-0123456789."));
  const absl::string_view unit = absl::StripLeadingAsciiWhitespace(text.substr(digits.size()));
  double number = 0;
  if (!absl::SimpleAtod(digits, &number) || !std::isfinite(number)) {
    return Invalid(text, "is not a quantity; write a number and a unit, such as 300Mi or 1.5Gi");
  }
  if (std::abs(number) > 1e100) return Invalid(text, "is more than any machine has");
  for (const Suffix& suffix : kBinary) {
    if (unit == suffix.text) return number * suffix.factor;
  }
  for (const Suffix& suffix : kDecimal) {
    if (unit == suffix.text) return number * suffix.factor;
  }
  if ((unit[0] == 'e' || unit[0] == 'E') && absl::SimpleAtod(text, &number) &&
      std::isfinite(number)) {
    return number;
  }
  if (unit[0] == ',') return Invalid(text, "has a comma; write decimals with a point, as in 1.5Gi");
  return Invalid(text, "has an unknown unit; use Ki, Mi, Gi or Ti, or else k, M, G or T");
}

absl::StatusOr<Bytes> ParseBytes(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  SPILLWAY_ASSIGN_OR_RETURN(const double value, ParseQuantity(text));
  if (absl::EndsWith(text, "m") || absl::EndsWith(text, "u") || absl::EndsWith(text, "n")) {
    const absl::string_view number = absl::StripAsciiWhitespace(text.substr(0, text.size() - 1));
    return Invalid(text, absl::StrCat("counts fractions of a byte; did you mean ", number, "Mi?"));
  }
  if (value < 0) return Invalid(text, "is negative; memory must be zero or more");
  if (value > kMaxPlausibleBytes.real()) return Invalid(text, "is more than any machine has");
  return Bytes(static_cast<int64_t>(std::ceil(value)));
}

std::string FormatBytes(Bytes bytes) {
  for (const Suffix& suffix : kBinary) {
    const double value = bytes.real() / suffix.factor;
    if (std::abs(value) >= 999.5) return absl::StrFormat("%.0f%s", value, suffix.text);
    if (std::abs(value) >= 1) return absl::StrFormat("%.3g%s", value, suffix.text);
  }
  return absl::StrCat(bytes.count());
}

std::string FormatBytesExactly(Bytes bytes) {
  for (const Suffix& suffix : kBinary) {
    const auto factor = static_cast<int64_t>(suffix.factor);
    if (bytes.count() != 0 && bytes.count() % factor == 0) {
      return absl::StrCat(bytes.count() / factor, suffix.text);
    }
  }
  return absl::StrCat(bytes.count());
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  absl::Duration duration;
  if (!absl::ParseDuration(absl::StrReplaceAll(text, {{" ", ""}}), &duration) ||
      absl::AbsDuration(duration) == absl::InfiniteDuration()) {
    return Invalid(text, "is not a duration; write a number and ms, s, m or h, such as 30s");
  }
  return duration;
}

std::string FormatRoughly(absl::Duration duration) {
  const absl::Duration size = absl::AbsDuration(duration);
  const absl::Duration unit = size < absl::Milliseconds(1) ? absl::Microseconds(1)
                              : size < absl::Seconds(1)    ? absl::Milliseconds(1)
                              : size < absl::Minutes(1)    ? absl::Milliseconds(100)
                              : size < absl::Hours(1)      ? absl::Seconds(1)
                                                           : absl::Minutes(1);
  return absl::FormatDuration(absl::Trunc(duration, unit));
}

}  // namespace spillway
