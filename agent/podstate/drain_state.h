// The state of a drain, which lives on the pod. The pod's owner can edit it, so what is malformed,
// or was copied from another pod, reads as absent.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/podstate/keys.h"
#include "sdk/pod.h"

namespace spillway::podstate {

using Labels = std::map<std::string, std::string>;

enum class Cause { kDelete, kEviction, kUpdate };
const char* NameOf(Cause cause);

struct DrainRecord {
  friend bool operator==(const DrainRecord&, const DrainRecord&) = default;

  std::string uid;
  absl::Time started_at;  // Stored to the millisecond.
  Cause cause = Cause::kDelete;
  std::string user;
  std::optional<int64_t> grace_seconds;
  std::string owner;  // The reference that isolation removed, as JSON.
};

// The leader's word on a draining pod.
struct DrainVerdict {
  friend bool operator==(const DrainVerdict&, const DrainVerdict&) = default;

  std::vector<int> ports;
  std::vector<std::string> waiting_for;
  std::optional<absl::Time> clear_at;
  // An update of a pod that nothing sends traffic to, which need not wait.
  bool unexposed = false;
};

struct Drain {
  DrainRecord record;
  absl::Time delete_at = absl::InfiniteFuture();  // Infinite if the annotation is unreadable.
  std::optional<DrainVerdict> verdict;
  bool isolated = false;  // False for an update.
  bool released = false;
};

// An isolation or an update that is under way.
std::optional<Drain> ReadDrain(const Pod& pod);

// It has the wait label, whether still draining or released, and a record of its own.
bool IsIsolated(const Pod& pod);

// The values of kDrainRecord and kDrainVerdict. kDeleteAt's is kube::FormatTimestamp(time, 3).
std::string Encode(const DrainRecord& record);
std::string Encode(const DrainVerdict& verdict, const DrainRecord& record);

Labels LabelsOf(const Pod& pod);
// As they were before any isolation.
Labels OriginalLabels(const Pod& pod);

// ReplicaSet pods and bare pods leave their Services by label; all others, by kServingGate.
bool LeavesByLabel(const Pod& pod);

}  // namespace spillway::podstate
