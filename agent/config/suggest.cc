#include "agent/config/suggest.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "agent/config/key_tree.h"

namespace spillway::config {
namespace {

// dry_run, dry-run and DryRun are all attempts at dryRun.
std::string Fold(absl::string_view key) {
  std::string folded;
  for (const char c : key.substr(0, 128)) {
    if (c != '_' && c != '-') folded += absl::ascii_tolower(c);
  }
  return folded;
}

size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// With its distance. Null if there are no siblings.
std::pair<const std::string*, size_t> Nearest(const std::string& folded,
                                              const std::vector<std::string>& siblings) {
  const std::string* nearest = nullptr;
  size_t distance = 0;
  for (const std::string& sibling : siblings) {
    const size_t candidate = EditDistance(folded, Fold(sibling));
    if (nearest == nullptr || candidate < distance) {
      nearest = &sibling;
      distance = candidate;
    }
  }
  return {nearest, distance};
}

bool IsSlip(const std::string& folded, size_t distance) {
  return distance <= std::max<size_t>(2, folded.size() / 3);
}

// The full paths that end in this key, which may itself be dotted.
std::vector<std::string> PlacesOf(const std::string& folded) {
  std::vector<std::string> places;
  WalkKeys(DefaultKeys(), "", [&](const std::string& path, const Key&) {
    if (absl::EndsWith("." + Fold(path), "." + folded)) places.push_back(path);
  });
  return places;
}

}  // namespace

std::string SuggestWord(const std::string& unknown, const std::vector<std::string>& words) {
  const std::string folded = Fold(unknown);
  const auto [nearest, distance] = Nearest(folded, words);
  return nearest != nullptr && IsSlip(folded, distance) ? *nearest : "";
}

std::string SuggestKey(const std::string& unknown, const std::vector<std::string>& siblings) {
  if (absl::StrContains(unknown, "\xC2\xA0"))
    return "it holds a non-breaking space; retype the line";
  const std::string folded = Fold(unknown);
  const auto [nearest, distance] = Nearest(folded, siblings);
  if (nearest == nullptr) return "nothing can be set here";
  const std::string guess = absl::StrCat("did you mean \"", *nearest, "\"?");
  if (distance == 0) return guess;
  if (const std::vector<std::string> places = PlacesOf(folded); !places.empty()) {
    if (absl::StrContains(unknown, ".")) return "write one key a level, each indented further";
    return absl::StrCat("check its indentation: it belongs at ", absl::StrJoin(places, " or "));
  }
  if (IsSlip(folded, distance)) return guess;
  return absl::StrCat("the nearest is \"", *nearest, "\", of ", absl::StrJoin(siblings, ", "));
}

}  // namespace spillway::config
