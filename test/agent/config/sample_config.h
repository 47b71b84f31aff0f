// A section with one key of each shape, so that these tests do not depend on any module's keys.
#pragma once

#include "agent/config/snapshot.h"

namespace spillway::config {

struct SampleConfig {
  struct Memory {
    void Describe(Fields& fields) { fields.Memory("hard", &hard, "The mark."); }
    Bytes hard = MiB(100);
  };

  void Describe(Fields& fields) {
    fields.Bool("dryRun", &dry_run, "Change nothing.");
    fields.Duration("settle", &settle, "Wait | watch.");
    fields.Duration("deleteAfter", &delete_after, "Give up.");
    fields.Require(settle < delete_after, "settle", "must be less than deleteAfter");
    fields.Choice("policy", &policy, {"headroom", "katalyst"}, "The rule.");
    fields.Strings("dirs", &dirs, "Where to look.");
    fields.StringMap("tags", &tags, "Free text.");
    memory = {};  // as a section that makes its plugins' structs at each visit does
    fields.Nested("memory", &memory, "Marks.");
  }

  bool dry_run = false;
  absl::Duration settle = absl::Seconds(10);
  absl::Duration delete_after = absl::Seconds(90);
  std::string policy = "headroom";
  std::vector<std::string> dirs = {"/a"};
  std::map<std::string, std::string> tags;
  Memory memory;
};

inline const Section<SampleConfig> kSampleSection("sample", "For tests.");

}  // namespace spillway::config
