#include "test/e2e/soak/processes.h"

#include <absl/strings/str_cat.h>

#include <sstream>

#include "test/e2e/soak/stage.h"

namespace spillway::soak {
namespace {

constexpr char kSurvey[] = R"sh(
for comm in $(grep -lsx spillway /proc/[0-9]*/comm); do
  cd "${comm%/comm}" || continue
  set -- fd/*
  echo "$(sed -zn 2p cmdline | tr -d '\0')" "${PWD#/proc/}" \
    $(awk '/^(RssAnon|Threads):/ {print $2}' status) $#
done 2>/dev/null)sh";

constexpr size_t kFewestSamples = 20;

struct Measure {
  const char* name;
  int Usage::*value;
  int slack;
};
constexpr Measure kMeasures[] = {{"KiB of anonymous memory", &Usage::anonymous_kib, 4096},
                                 {"threads", &Usage::threads, 2},
                                 {"descriptors", &Usage::descriptors, 10}};

}  // namespace

std::vector<Process> ProcessesOn(const std::string& node) {
  std::vector<Process> processes;
  std::istringstream lines(Shell(node, kSurvey));
  for (std::string line; std::getline(lines, line);) {
    Process one;
    std::istringstream words(line);
    words >> one.command >> one.pid >> one.usage.anonymous_kib >> one.usage.threads >>
        one.usage.descriptors;
    if (words && (one.command == "agent" || one.command == "cluster")) processes.push_back(one);
  }
  return processes;
}

int PidOf(const std::string& command, const std::string& node) {
  for (const Process& process : ProcessesOn(node)) {
    if (process.command == command) return process.pid;
  }
  return 0;
}

void CheckGrowth(const std::string& process, const std::vector<Usage>& samples, Logbook& logbook) {
  if (samples.size() < kFewestSamples) return;
  logbook.Count("processes checked for growth");
  std::string report = absl::StrCat(process, ", ", samples.size(), " samples");
  for (const Measure& measure : kMeasures) {
    int early = 0, late = INT_MAX;
    for (size_t i = 0; i < samples.size(); ++i) {
      if (i < samples.size() / 2) early = std::max(early, samples[i].*measure.value);
      if (i >= samples.size() * 3 / 4) late = std::min(late, samples[i].*measure.value);
    }
    const std::string change = absl::StrCat(early, " to ", late, " ", measure.name);
    absl::StrAppend(&report, "; ", change);
    if (late > early + measure.slack) logbook.Breach(kGrowth, process + " went from " + change);
  }
  Logbook::Say(report);
}

}  // namespace spillway::soak
