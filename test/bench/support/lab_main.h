// The main of a benchmark that needs the lab.
#pragma once

#include <functional>

#include "test/bench/support/results.h"
#include "test/e2e/support/lab.h"

namespace spillway::bench {

inline int LabMain(int argc, char** argv, const e2e::LabOptions& options,
                   const std::function<absl::Status()>& run) {
  return e2e::RunWithCluster(argc, argv, options, [&] {
    return ExitCode(e2e::InLab() ? run() : absl::FailedPreconditionError("needs the lab"));
  });
}

// The first argument, which can shorten a run.
inline int CountArgument(int argc, char** argv, int fallback) {
  return argc > 1 ? std::max(1, std::atoi(argv[1])) : fallback;
}

}  // namespace spillway::bench
