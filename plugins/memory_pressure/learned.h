// What the policy has learned, as text that its next instance on the node reads back. Pure.
//
// After the line "learned 1", each line is a word and whole numbers: keys, bytes, and microseconds
// since 1970. A line with an unknown word, and numbers past the last known one, are passed over.
#pragma once

#include <absl/status/statusor.h>

#include "plugins/memory_pressure/history.h"
#include "plugins/memory_pressure/kernel_memory.h"
#include "plugins/memory_pressure/ledger.h"

namespace spillway::memory {

struct Knowledge {
  History history;
  KernelMemory kernel_memory;
  Ledger ledger;
};

std::string ToText(const Knowledge& knowledge);
// Refuses text that is cut short or makes no sense.
absl::StatusOr<Knowledge> KnowledgeFromText(absl::string_view text);

}  // namespace spillway::memory
