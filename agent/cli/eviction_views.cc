#include "agent/cli/eviction_views.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "agent/base/text.h"
#include "agent/cli/figures.h"
#include "agent/cli/output.h"
#include "sdk/quantity.h"

namespace spillway::cli {
namespace {

constexpr int kPlotColumns = 60;
constexpr int kPlotRows = 8;

std::string Bar(const pb::Scope& scope, int width) {
  const auto cells = [&](double bytes) {
    return static_cast<int>(std::ceil(Bounded(bytes / scope.capacity_bytes(), 0, 1) * width));
  };
  std::string bar;
  for (int i = 0; i < width; ++i) {
    bar += i + 1 == cells(scope.hard_bytes()) ? "|" : i < cells(scope.headroom_bytes()) ? "█" : "·";
  }
  return bar;
}

std::string Plot(const pb::Decision& decision) {
  const auto& samples = decision.headroom();
  if (samples.size() < 2) return "";
  const double span = Bounded(samples[0].seconds_before(), 0.001, 3600);
  const double hard = decision.scope().hard_bytes();
  double top = hard * 1.25;
  for (const pb::HeadroomSample& sample : samples) top = std::max(top, sample.bytes());

  // Each column shows the last reading at its right edge.
  std::vector<int> eighths;
  for (int column = 0, i = 0; column < kPlotColumns; ++column) {
    const double edge = span * (kPlotColumns - 1 - column) / kPlotColumns;
    while (i + 1 < samples.size() && samples[i + 1].seconds_before() >= edge) ++i;
    eighths.push_back(
        static_cast<int>(std::lround(Bounded(samples[i].bytes() / top, 0, 1) * kPlotRows * 8)));
  }
  return absl::StrCat("\nHeadroom (", Printable(decision.scope().name()),
                      ") before the decision:\n",
                      Bars(eighths, kPlotRows, top, "hard", hard, span));
}

std::string Amount(double amount, bool counts) {
  return counts ? absl::StrFormat("%.0f", Bounded(amount, 0, 1e15)) : Size(amount);
}

std::string Rate(double amount, bool counts, bool with_sign) {
  if (!counts) return Speed(amount, with_sign);
  return amount >= 1 ? Amount(amount, counts) + "/s" : "-";
}

std::string ActionOf(const pb::Decision& decision) {
  return absl::StrCat(decision.dry_run() ? "would have been " : "", decision.action());
}

std::string Names(const google::protobuf::RepeatedPtrField<pb::PodRef>& pods) {
  return absl::StrJoin(pods, ", ", [](std::string* out, const auto& pod) { *out += NameOf(pod); });
}

}  // namespace

std::string NameOf(const pb::PodRef& pod) {
  return absl::StrCat(pod.namespace_(), "/", pod.name());
}

std::string FitWidth(const std::string& text, int columns) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) {
    std::vector<size_t> starts;
    for (size_t i = 0; i < line.size(); ++i) {
      if ((line[i] & 0xc0) != 0x80) starts.push_back(i);
    }
    if (columns > 0 && std::ssize(starts) > columns)
      line = line.substr(0, starts[columns - 1]) + "…";
  }
  return absl::StrJoin(lines, "\n");
}

std::string ScopesView(const google::protobuf::RepeatedPtrField<pb::Scope>& scopes, bool narrow) {
  Rows rows = {
      {"SCOPE", "LEVEL", "HEADROOM", "", "OF", "SOFT", "HARD", "CRITICAL", "FALLING", "STALL"}};
  for (const pb::Scope& scope : scopes) {
    const auto size = [&](double amount) { return Amount(amount, scope.counts()); };
    rows.push_back(
        {scope.name(), scope.level(), size(scope.headroom_bytes()), Bar(scope, narrow ? 12 : 24),
         size(scope.capacity_bytes()), size(scope.soft_bytes()), size(scope.hard_bytes()),
         size(scope.critical_bytes()), Rate(scope.fall_bytes_per_second(), scope.counts(), false),
         absl::StrFormat("%.0f%%", scope.some_stalled_percent())});
  }
  for (auto& row : rows) {
    if (!narrow) break;
    row.pop_back();
    row.erase(row.begin() + 5);
  }
  return scopes.empty() ? "" : Table(rows);
}

std::string RankingView(const google::protobuf::RepeatedPtrField<pb::RankedPod>& pods, int most,
                        bool counts) {
  Rows rows = {{"NEXT", "POD", "USAGE", "REQUEST", "GROWTH", "PRIORITY", "STANDING"}};
  for (int i = 0; i < std::min(pods.size(), most); ++i) {
    const pb::RankedPod& pod = pods[i];
    rows.push_back({pod.rank() > 0 ? absl::StrCat(pod.rank()) : "-", NameOf(pod.pod()),
                    Amount(pod.usage_bytes(), counts),
                    pod.request_bytes() > 0 ? Size(pod.request_bytes()) : "-",
                    Rate(pod.growth_bytes_per_second(), counts, true), absl::StrCat(pod.priority()),
                    absl::StrCat(pod.standing(), pod.grower() ? "; to blame" : "")});
  }
  return Table(rows) +
         (pods.size() > most ? absl::StrCat("and ", pods.size() - most, " more\n") : "");
}

std::string OtherResourcesView(const pb::TopOutput& top, int most, bool narrow) {
  std::string text, resource;
  for (const pb::Ranking& ranking : top.ranking().others()) {
    if (std::exchange(resource, ranking.resource()) != ranking.resource()) {
      google::protobuf::RepeatedPtrField<pb::Scope> scopes;
      for (const pb::Scope& scope : top.pressure().other_scopes()) {
        if (scope.resource() == resource) *scopes.Add() = scope;
      }
      absl::StrAppend(&text, "\nPressure on ", Printable(resource), ":\n",
                      ScopesView(scopes, narrow));
    }
    if (ranking.pods().empty()) continue;
    absl::StrAppend(&text, "\nPods in ", Printable(ranking.scope()), ":\n",
                    RankingView(ranking.pods(), most, ranking.counts()));
  }
  return text;
}

std::string DecisionView(const pb::Decision& decision) {
  Rows rows = {{"Pod", absl::StrCat(NameOf(decision.pod()), " (UID ", decision.pod().uid(), ")")}};
  if (!decision.pod().owner().empty()) rows.push_back({"Owner", decision.pod().owner()});
  std::string what = absl::StrCat(ActionOf(decision), " at level ", decision.level());
  if (decision.reaction_seconds() > 0) {
    absl::StrAppend(&what, ", ", Seconds(decision.reaction_seconds()),
                    " after that level was read");
  }
  if (decision.grace_seconds() > 0) {
    absl::StrAppend(&what, ", with ", Seconds(decision.grace_seconds()), " of grace");
  }
  rows.insert(rows.end(),
              {{"What", what},
               {"When", absl::StrCat(TimeOf(decision.time()), " on ", decision.node())},
               {"By", absl::StrCat(decision.plugin(), ", config ", decision.config_hash())},
               {"Why", decision.reason()}});
  std::string text = Table(rows) + Plot(decision);
  if (!decision.runners_up().empty()) {
    absl::StrAppend(&text, "\nRunners-up:\n",
                    RankingView(decision.runners_up(), 10, decision.scope().counts()));
  }
  return text;
}

std::string SpellSummary(const pb::Spell& spell) {
  std::string text =
      absl::StrCat(spell.scope(), " was down to ", Size(spell.least_headroom_bytes()), " in ",
                   Seconds(static_cast<double>(spell.end().seconds() - spell.start().seconds())),
                   " of pressure");
  if (!spell.victims().empty()) {
    absl::StrAppend(&text,
                    spell.dry_run() ? "; Spillway would have evicted " : "; Spillway evicted ",
                    Names(spell.victims()));
  }
  if (!spell.kubelet_victims().empty())
    absl::StrAppend(&text, "; kubelet evicted ", Names(spell.kubelet_victims()));
  if (spell.oom_kills() > 0) absl::StrAppend(&text, "; kernel OOM kills: ", spell.oom_kills());
  return text;
}

std::string HistoryView(const pb::History& history) {
  if (history.records().empty())
    return "No evictions, and no spell of memory pressure that has ended; `spillway status` shows "
           "the present.\n";
  Rows rows = {{"TIME", "LEVEL", "WHAT", "POD", "WHY"}};
  std::map<std::string, int> outcomes;
  int lost = 0;
  int foreseen = 0;
  for (const pb::Record& record : history.records()) {
    if (record.has_decision()) {
      const pb::Decision& decision = record.decision();
      rows.push_back({TimeOf(decision.time()), decision.level(), ActionOf(decision),
                      NameOf(decision.pod()), decision.reason()});
      continue;
    }
    const pb::Spell& spell = record.spell();
    rows.push_back({TimeOf(spell.end()), spell.level(), "spell: " + spell.outcome(), "-",
                    SpellSummary(spell)});
    ++outcomes[Printable(spell.outcome())];
    if (spell.oom_kills() == 0 && spell.kubelet_victims().empty()) continue;
    ++lost;
    foreseen += spell.dry_run() && !spell.victims().empty();
  }
  std::string text = Table(rows);
  if (!outcomes.empty()) {
    absl::StrAppend(&text, "\nSpells of pressure: ",
                    absl::StrJoin(outcomes, ", ", absl::PairFormatter(" ")), ".\n");
  }
  if (lost > 0) {
    absl::StrAppend(&text, "Of the ", lost,
                    " that kubelet or the kernel ended, a dry run had named a victim in ", foreseen,
                    "; Spillway missed ", lost - foreseen, ".\n");
  }
  return text;
}

std::string PluginsView(const pb::Plugins& plugins) {
  Rows rows = {{"NAME", "SOCKET", "STATE", "THRESHOLD", "ROUNDS", "LAST", "FAILED", "REFUSED",
                "EVICTED", "CAUSE"}};
  for (const pb::Plugin& plugin : plugins.plugins()) {
    rows.push_back(
        {plugin.name().empty() ? "-" : plugin.name(),
         plugin.socket().empty() ? "built in" : plugin.socket(),
         absl::StrCat(plugin.state(), plugin.dry_run() ? ", dry run" : ""),
         plugin.threshold().empty() ? "-" : plugin.threshold(), absl::StrCat(plugin.rounds()),
         Seconds(plugin.last_round_seconds()), absl::StrCat(plugin.failures()),
         absl::StrCat(plugin.refused()), absl::StrCat(plugin.evictions()),
         absl::StrCat(plugin.cause(), plugin.backoff_seconds() > 0
                                          ? "; backed off for " + Seconds(plugin.backoff_seconds())
                                          : "")});
  }
  return Table(rows);
}

std::string NotesView(const google::protobuf::RepeatedPtrField<pb::Note>& notes) {
  Rows rows;
  for (const pb::Note& note : notes) {
    rows.push_back({note.module(), absl::StrCat(note.problem() ? "PROBLEM: " : "", note.text())});
  }
  return Table(rows);
}

}  // namespace spillway::cli
