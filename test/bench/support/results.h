// What benchmarks share: their figures, as text and as JSON, and what a process costs.
#pragma once

#include <absl/status/status.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "sdk/quantity.h"

namespace spillway::bench {

using Row = nlohmann::ordered_json;

// Prints the row, but for its arrays, and rewrites build/bench/NAME.json, which holds every row so
// far by table, with the machine and its load. NAME is the benchmark's folder.
void Record(const std::string& table, Row row);

// build/bench; in a guest, the folder that it shares.
std::string ResultsFolder();

// Says what went wrong, if anything, and returns the exit code.
int ExitCode(const absl::Status& status);

// By nearest rank. Zero if there are no values.
double Quantile(std::vector<double> values, double share);
// The least, the median, the 99th percentile if there are enough for one, and the most.
Row Spread(const std::vector<double>& values);
// To three digits.
double Rounded(double value);
inline double InMiB(Bytes bytes) { return Rounded(bytes.real() / MiB(1).real()); }

struct Footprint {
  Bytes resident;
  Bytes anonymous;
  Bytes peak;
  // Since the process started, all threads together.
  absl::Duration cpu;
};
Footprint FootprintOf(int pid);

}  // namespace spillway::bench
