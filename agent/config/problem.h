#pragma once

#include <string>

namespace spillway::config {

// Checking stops after this many.
inline constexpr size_t kMaxProblems = 20;

// One thing wrong with a config.
struct Problem {
  friend bool operator==(const Problem&, const Problem&) = default;

  // "FILE:LINE: KEY: MESSAGE", leaving out the parts that are not known.
  std::string ToString() const;

  std::string file;
  int line = 0;
  std::string key;  // dotted, as in nodes[1].eviction.memory.hard
  std::string message;
};

}  // namespace spillway::config
