#include "test/e2e/soak/logbook.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <iostream>

namespace spillway::soak {

void Logbook::Say(const std::string& text, absl::Time time) {
  std::cout << absl::StrCat(absl::FormatTime("%H:%M:%E1S ", time, absl::UTCTimeZone()), text, "\n")
            << std::flush;
}

void Logbook::Breach(const std::string& invariant, const std::string& evidence) {
  const absl::MutexLock lock(&mutex_);
  if (breaches_[invariant].insert(evidence).second) Say("BREACH, " + invariant + ": " + evidence);
}

std::map<std::string, std::set<std::string>> Logbook::breaches() const {
  const absl::MutexLock lock(&mutex_);
  return breaches_;
}

void Logbook::Count(const std::string& what, int amount) {
  const absl::MutexLock lock(&mutex_);
  counts_[what] += amount;
}

int Logbook::count(const std::string& what) const {
  const absl::MutexLock lock(&mutex_);
  return counts_.contains(what) ? counts_.at(what) : 0;
}

std::string Logbook::Summary() const {
  const absl::MutexLock lock(&mutex_);
  std::string text;
  for (const auto& [what, count] : counts_) absl::StrAppend(&text, "\n  ", what, ": ", count);
  return text;
}

void Logbook::BeginOutage(const std::string& of) {
  const absl::MutexLock lock(&mutex_);
  outages_[of].emplace_back(SteadyNow(), absl::InfiniteFuture());
}

void Logbook::EndOutage(const std::string& of) {
  const absl::MutexLock lock(&mutex_);
  outages_.at(of).back().second = SteadyNow();
}

bool Logbook::WasOut(const std::string& of, absl::Time from, absl::Time to) const {
  const absl::MutexLock lock(&mutex_);
  return outages_.contains(of) && absl::c_any_of(outages_.at(of), [&](const auto& outage) {
           return outage.first <= to && from <= outage.second;
         });
}

}  // namespace spillway::soak
