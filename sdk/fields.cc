#include "sdk/fields.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "sdk/status_macros.h"

namespace spillway {
namespace {

absl::Status Expected(absl::string_view text, absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat("\"", text.substr(0, 64), "\" is not ", what));
}

}  // namespace

void Fields::Bool(absl::string_view key, bool* value, absl::string_view doc) {
  const auto parse = [value](absl::string_view text) {
    const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
    const bool yes = word == "true" || word == "yes" || word == "on";
    const bool no = word == "false" || word == "no" || word == "off";
    if (!yes && !no) return Expected(text, "true or false");
    *value = yes;
    return absl::OkStatus();
  };
  Scalar(key, {Type::kBool, *value ? "true" : "false", parse}, doc);
}

void Fields::Int(absl::string_view key, int* value, absl::string_view doc, int min, int max) {
  const auto parse = [=](absl::string_view text) {
    int number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < min || number > max) {
      return Expected(text, absl::StrCat("a whole number from ", min, " to ", max));
    }
    *value = number;
    return absl::OkStatus();
  };
  Scalar(key, {Type::kInteger, absl::StrCat(*value), parse}, doc);
}

void Fields::Duration(absl::string_view key, absl::Duration* value, absl::string_view doc,
                      absl::Duration min, absl::Duration max) {
  const auto parse = [=](absl::string_view text) -> absl::Status {
    SPILLWAY_ASSIGN_OR_RETURN(const absl::Duration duration, ParseDuration(text));
    if (duration < min || duration > max) {
      return Expected(text, absl::StrCat("between ", absl::FormatDuration(min), " and ",
                                         absl::FormatDuration(max)));
    }
    *value = duration;
    return absl::OkStatus();
  };
  const std::string text = *value == absl::ZeroDuration() ? "0s" : absl::FormatDuration(*value);
  Scalar(key, {Type::kDuration, text, parse}, doc);
}

void Fields::Grace(absl::string_view key, std::optional<absl::Duration>* value,
                   absl::string_view doc) {
  const auto parse = [value](absl::string_view text) {
    const absl::Duration grace = ParseDuration(text).value_or(absl::Seconds(-1));
    if (text != "pod" && grace < absl::ZeroDuration()) {
      return Expected(text, "a duration, such as 30s, or the word pod");
    }
    *value = text == "pod" ? std::nullopt : std::optional(grace);
    return absl::OkStatus();
  };
  Scalar(key, {Type::kString, *value ? absl::FormatDuration(**value) : "pod", parse}, doc);
}

void Fields::Memory(absl::string_view key, Bytes* value, absl::string_view doc) {
  const auto parse = [value](absl::string_view text) -> absl::Status {
    SPILLWAY_ASSIGN_OR_RETURN(*value, ParseBytes(text));
    return absl::OkStatus();
  };
  Scalar(key, {Type::kQuantity, FormatBytesExactly(*value), parse}, doc);
}

void Fields::String(absl::string_view key, std::string* value, absl::string_view doc,
                    const Check& check) {
  const auto parse = [&](absl::string_view text) {
    if (check) SPILLWAY_RETURN_IF_ERROR(check(text));
    *value = std::string(text);
    return absl::OkStatus();
  };
  Scalar(key, {Type::kString, *value, parse}, doc);
}

void Fields::Choice(absl::string_view key, std::string* value,
                    const std::vector<std::string>& choices, absl::string_view doc) {
  const auto parse = [&](absl::string_view text) {
    SPILLWAY_RETURN_IF_ERROR(OneOf(choices)(text));
    *value = std::string(text);
    return absl::OkStatus();
  };
  Scalar(key, {Type::kString, *value, parse, choices}, doc);
}

void Fields::Strings(absl::string_view key, std::vector<std::string>* value, absl::string_view doc,
                     const Check& check_each) {
  const auto parse = [&](const std::vector<std::string>& items) {
    for (const std::string& item : items) {
      if (check_each) SPILLWAY_RETURN_IF_ERROR(check_each(item));
    }
    *value = items;
    return absl::OkStatus();
  };
  List(key, {*value, parse}, doc);
}

void Fields::StringMap(absl::string_view key, std::map<std::string, std::string>* value,
                       absl::string_view doc) {
  const auto parse = [value](const std::string& name, absl::string_view text) {
    (*value)[name] = std::string(text);
    return absl::OkStatus();
  };
  Map(key, {Type::kString, *value, parse}, doc);
}

Fields::Check Fields::OneOf(std::vector<std::string> choices) {
  return [choices = std::move(choices)](absl::string_view text) {
    if (absl::c_linear_search(choices, text)) return absl::OkStatus();
    return Expected(text, absl::StrCat("one of ", absl::StrJoin(choices, ", ")));
  };
}

}  // namespace spillway
