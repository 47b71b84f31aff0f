#include "agent/control/health.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <bit>

#include "agent/base/log.h"

namespace spillway::control {
namespace {

constexpr unsigned kLeastFailures = 3;

constexpr Metric kErrors = {"spillway_reconcile_errors_total", "Reconciles that failed."};
constexpr Metric kFailing = {"spillway_reconcile_failing",
                             "Objects whose reconcile keeps failing, by the kind of error."};

Metrics::Labels LabelsOf(const Description& description) {
  return {{"module", description.module}, {"controller", description.name}};
}

std::string Describe(const Description& description, const std::string& keys,
                     const absl::Status& status) {
  return absl::StrCat(description.name, " keeps failing for ", keys, ": ", status.message());
}

}  // namespace

int Health::Add(Description description) {
  // An alert on a rise needs the series to exist beforehand.
  metrics_.Count(kErrors, LabelsOf(description), 0);
  const absl::MutexLock lock(&mutex_);
  entries_[++last_id_] = {std::move(description)};
  return last_id_;
}

void Health::Remove(int id) {
  const absl::MutexLock lock(&mutex_);
  entries_.erase(id);
}

void Health::Record(int id, const std::string& key, const absl::Status& status, absl::Time now) {
  absl::ReleasableMutexLock lock(&mutex_);
  Entry& entry = entries_.at(id);
  const Description& description = entry.description;
  if (status.ok()) {
    const auto ended = entry.streaks.extract(key);
    lock.Release();
    if (ended && ended.mapped().lasting)
      log::Info(description.module, ": ", description.name, " no longer fails for ", key);
    return;
  }
  Streak& streak = entry.streaks.try_emplace(key, Streak{now}).first->second;
  ++streak.failures;
  streak.last = status;
  const bool was_lasting = streak.lasting;
  streak.lasting = streak.failures >= kLeastFailures && now - streak.began >= description.patience;
  // Ever more seldom, so that it does not flood the log.
  const bool say = streak.lasting && (!was_lasting || std::has_single_bit(streak.failures));
  lock.Release();
  metrics_.Count(kErrors, LabelsOf(description));
  if (say) log::Warning(description.module, ": ", Describe(description, key, status));
}

std::vector<Health::Group> Health::Groups() const {
  std::vector<Group> groups;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [id, entry] : entries_) {
    std::map<absl::StatusCode, Group> by_code;
    for (const auto& [key, streak] : entry.streaks) {
      if (!streak.lasting) continue;
      Group& group = by_code[streak.last.code()];
      if (group.keys == 0) group = {entry.description, key, streak.last};
      ++group.keys;
    }
    for (auto& [code, group] : by_code) groups.push_back(std::move(group));
  }
  return groups;
}

std::vector<Problem> Health::Problems() const {
  std::vector<Problem> problems;
  for (const Group& group : Groups()) {
    const std::string others = group.keys > 1 ? absl::StrCat(" and ", group.keys - 1, " more") : "";
    problems.push_back({group.description.module,
                        Describe(group.description, group.first_key + others, group.first_status)});
  }
  return problems;
}

std::vector<Problem> Health::ProblemsOfPod(const std::string& full_name) const {
  std::vector<Problem> problems;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [id, entry] : entries_) {
    const auto found = entry.streaks.find(full_name);
    if (!entry.description.keys_are_pods || found == entry.streaks.end() || !found->second.lasting)
      continue;
    problems.push_back(
        {entry.description.module, Describe(entry.description, "this pod", found->second.last)});
  }
  return problems;
}

void Health::Export() const {
  metrics_.Forget(kFailing);
  for (const Group& group : Groups()) {
    Metrics::Labels labels = LabelsOf(group.description);
    labels["code"] = absl::AsciiStrToLower(absl::StatusCodeToString(group.first_status.code()));
    metrics_.Set(kFailing, labels, group.keys);
  }
}

}  // namespace spillway::control
