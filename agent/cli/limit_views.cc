#include "agent/cli/limit_views.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <cmath>

#include "agent/base/text.h"
#include "agent/cli/eviction_views.h"
#include "agent/cli/figures.h"
#include "agent/cli/output.h"
#include "sdk/quantity.h"

namespace spillway::cli {
namespace {

using Incident = api::MemoryIncident;

constexpr int kColumns = 60;
constexpr int kRows = 6;

double Held(const Incident::Sample& sample) {
  return sample.anonymous_bytes() + sample.shared_bytes() + sample.kernel_bytes();
}

std::string Plot(const Incident& incident) {
  const auto& curve = incident.curve();
  if (curve.size() < 2) return "";
  const double span = Bounded(curve[0].seconds_before(), 0.001, 1e9);
  const double limit = ParseBytes(incident.limit()).value_or(Bytes()).real();
  double top = limit;
  for (const Incident::Sample& sample : curve) top = std::max(top, Held(sample));

  std::vector<int> eighths;
  for (int column = 0, i = 0; column < kColumns; ++column) {
    const double edge = span * (kColumns - 1 - column) / (kColumns - 1);
    while (i + 2 < curve.size() && curve[i + 1].seconds_before() >= edge) ++i;
    const double part = Bounded((curve[i].seconds_before() - edge) /
                                    (curve[i].seconds_before() - curve[i + 1].seconds_before()),
                                0, 1);
    const double held = std::lerp(Held(curve[i]), Held(curve[i + 1]), part);
    eighths.push_back(static_cast<int>(std::lround(Bounded(held / top, 0, 1) * kRows * 8)));
  }
  const Incident::Sample& peak = *std::max_element(
      curve.begin(), curve.end(), [](auto& a, auto& b) { return Held(a) < Held(b); });
  // An incident keeps the limit from before any raise.
  const char* mark = limit == 0 ? "" : top > limit ? "original limit" : "limit";
  return absl::StrCat("\nMemory that cannot be reclaimed:\n",
                      Bars(eighths, kRows, top, mark, limit, span),
                      "At its peak: ", Size(peak.anonymous_bytes()), " anonymous, ",
                      Size(peak.shared_bytes()), " shared and ", Size(peak.kernel_bytes()),
                      " of the kernel's, beside ", Size(peak.cache_bytes()), " of cache.\n");
}

std::string NameOf(const Incident::Process& process) {
  return absl::StrCat(process.name(), " (PID ", process.pid(), ") ",
                      Size(process.resident_bytes()));
}

std::string OrNone(const std::string& text) { return text.empty() ? "none" : text; }

}  // namespace

std::string LimitsView(const google::protobuf::RepeatedPtrField<admin::v1::Limit>& limits,
                       int most) {
  if (limits.empty()) return "";
  Rows rows = {{"POD", "CONTAINER", "USAGE", "LIMIT", "GROWTH", "TIME LEFT", "RESCUE"}};
  for (int i = 0; i < std::min(limits.size(), most); ++i) {
    const admin::v1::Limit& limit = limits[i];
    rows.push_back({cli::NameOf(limit.pod()),
                    limit.container().empty() ? "(all)" : limit.container(),
                    Size(limit.usage_bytes()), Size(limit.limit_bytes()),
                    Speed(limit.growth_bytes_per_second(), true),
                    limit.growth_bytes_per_second() > 0 ? Seconds(limit.seconds_left()) : "-",
                    limit.rescued() ? "on" : "off"});
  }
  return absl::StrCat(
      "\nNearest to their own limits:\n", Table(rows),
      limits.size() > most ? absl::StrCat("and ", limits.size() - most, " more\n") : "");
}

std::string IncidentView(const Incident& incident) {
  const int64_t count = int64_t{incident.count()} + incident.folded();
  Rows rows = {{"Incident", absl::StrCat(incident.type(), incident.dry_run() ? " (dry run)" : "",
                                         " of ", incident.workload().kind(), " ",
                                         incident.workload().name(), " on ", incident.node())},
               {"When", absl::StrCat(TimeOf(incident.last_seen()),
                                     count > 1 ? absl::StrCat("; ", count, " times since ",
                                                              TimeOf(incident.first_seen()))
                                               : "")},
               {"Pod", absl::StrCat(incident.pod().name(), " (UID ", incident.pod().uid(), ")")},
               {"Container", absl::StrCat(incident.container(), ", image ", incident.image())},
               {"Memory", absl::StrCat("request ", OrNone(incident.request()), ", limit ",
                                       OrNone(incident.limit()))}};
  if (incident.has_kernel_victim()) rows.push_back({"Killed", NameOf(incident.kernel_victim())});
  if (!incident.processes().empty()) {
    rows.push_back(
        {"Largest", absl::StrJoin(incident.processes(), ", ",
                                  [](std::string* out, const auto& it) { *out += NameOf(it); })});
  }
  if (!incident.diagnosis().empty())
    rows.push_back({"Diagnosis", incident.diagnosis() + ". " + incident.advice()});

  Rows actions = {{"TIME", "POD", incident.dry_run() ? "WOULD HAVE" : "ACTION", "WHY"}};
  for (const Incident::Action& action : incident.actions()) {
    actions.push_back({TimeOf(action.time()), action.pod(), action.action(), action.reason()});
  }
  std::string text = absl::StrCat(Table(rows), Plot(incident), "\n", Table(actions));
  if (!incident.log_lines().empty()) text += "\nIts last log lines:\n";
  for (const std::string& line : incident.log_lines())
    absl::StrAppend(&text, "  ", Printable(line), "\n");
  return text;
}

}  // namespace spillway::cli
