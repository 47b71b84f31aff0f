// The RollingSet resource.
#pragma once

#include <absl/time/time.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "agent/kube/events.h"
#include "agent/kube/json.h"

namespace spillway::rollingset {

enum class Mode { kHot, kWarm, kCold, kActive };
inline constexpr std::array kStandbyModes = {Mode::kHot, Mode::kWarm, Mode::kCold};
const char* NameOf(Mode mode);

// A number of pods, or a percentage of the replicas.
struct Budget {
  int64_t value = 25;
  bool percent = true;
};

enum class Policy { kInPlaceIfPossible, kInPlaceOnly, kRecreate };

struct Spec {
  // maxSurge rounded up and maxUnavailable rounded down, never both zero.
  int Surge() const;
  int Unavailable() const;
  int Floor() const { return replicas - Unavailable(); }

  int replicas = 1;
  absl::Duration min_ready;
  bool paused = false;
  absl::Duration deadline = absl::Seconds(600);
  int history_limit = 10;
  bool all_at_once = false;  // strategy.type is Recreate.
  Policy policy = Policy::kInPlaceIfPossible;
  // Charts and reloaders change these when a ConfigMap or Secret has changed.
  std::vector<std::string> restart_annotations = {"*checksum*",
                                                  "*-hash",
                                                  "*/hash",
                                                  "*confighash",
                                                  "*restartedAt",
                                                  "rollme",
                                                  "reloader.stakater.com/*"};
  Budget max_surge;
  Budget max_unavailable;
  int ratio = 100;
  std::map<Mode, int> standbys;
};

struct Condition {
  friend bool operator==(const Condition&, const Condition&) = default;

  std::string status;  // Empty: there is no such condition.
  std::string reason;
  std::string message;
  absl::Time updated;
  absl::Time transitioned;
};

struct Counts {
  friend bool operator==(const Counts&, const Counts&) = default;

  int replicas = 0;
  int unassigned_standbys = 0;
  int mode_mismatches = 0;
  int allocated = 0;
  int ready = 0;
  int available = 0;
  int unavailable = 0;
  int updated = 0;
  int complete = 0;
  int releasing = 0;
  int workers = 0;
  int versions = 0;
  int cold = 0;
  int warm = 0;
  int hot = 0;
};

struct Status {
  friend bool operator==(const Status&, const Status&) = default;

  int64_t observed_generation = 0;
  Counts counts;
  std::string selector;
  std::string update_revision;
  std::string current_revision;
  std::string check_sum;
  Condition available;
  Condition progressing;
  Condition failure;
  // The two that Helm and Flux read on a kind that they do not know. Each is absent unless true.
  Condition reconciling;
  Condition stalled;
};

using JsonPtr = std::shared_ptr<const kube::Json>;

struct Set {
  kube::ObjectRef Ref() const;
  std::string Path(absl::string_view subresource = {}) const;
  kube::Json OwnerReference() const;

  std::string ns;
  std::string name;
  std::string uid;
  std::string resource_version;
  int64_t generation = 0;
  bool deleting = false;
  std::vector<std::string> finalizers;
  std::map<std::string, std::string> annotations;
  Spec spec;
  JsonPtr pod_template;
  std::string revision;  // The template's signature.
  std::string check_sum;
  std::string selector;  // Narrowed to active pods.
  std::string invalid;   // "FIELD: REASON", or empty.
  Status status;
};

// Never fails: what is wrong with the spec is in `invalid`.
Set ParseSet(const kube::Json& json);
kube::Json ToJson(const Status& status);

// Resource versions of one kind rise with time. 0 if it is not a number.
uint64_t VersionNumber(const std::string& resource_version);

}  // namespace spillway::rollingset
