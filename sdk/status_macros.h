// Early returns for functions that return absl::Status or absl::StatusOr.
#pragma once

#include <absl/status/statusor.h>

#include <utility>

#define SPILLWAY_RETURN_IF_ERROR(expression)                                    \
  do {                                                                          \
    if (::absl::Status status_ = (expression); !status_.ok()) return (status_); \
  } while (false)

// `target` may declare a variable: SPILLWAY_ASSIGN_OR_RETURN(const int n, Count());
#define SPILLWAY_ASSIGN_OR_RETURN(target, ...) \
  SPILLWAY_ASSIGN_OR_RETURN_AS(SPILLWAY_JOIN(result_, __LINE__), target, __VA_ARGS__)

#define SPILLWAY_ASSIGN_OR_RETURN_AS(result, target, ...) \
  auto result = (__VA_ARGS__);                            \
  if (!result.ok()) return result.status();               \
  target = *std::move(result)
#define SPILLWAY_JOIN(a, b) SPILLWAY_JOIN_EXPANDED(a, b)
#define SPILLWAY_JOIN_EXPANDED(a, b) a##b
