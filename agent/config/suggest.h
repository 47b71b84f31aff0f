#pragma once

#include <string>
#include <vector>

namespace spillway::config {

// The word that `unknown` is probably a slip for; empty if none is near.
std::string SuggestWord(const std::string& unknown, const std::vector<std::string>& words);

// What the writer of an unknown key probably meant, as the end of a sentence. `siblings` are the
// keys allowed in its place.
std::string SuggestKey(const std::string& unknown, const std::vector<std::string>& siblings);

}  // namespace spillway::config
