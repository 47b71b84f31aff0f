#include "test/bench/support/results.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>
#include <thread>

#include "sdk/file.h"
#include "sdk/kernel/parse.h"
#include "test/support/support.h"

namespace spillway::bench {
namespace {

Row Machine() {
  utsname system = {};
  uname(&system);
  return {{"kernel", system.release}, {"cores", std::thread::hardware_concurrency()}};
}

std::string Shown(const Row& value) {
  if (value.is_string()) return value;
  if (!value.is_object()) return value.dump();
  std::string text;
  for (const auto& item : value.items()) {
    if (item.value().is_array()) continue;
    absl::StrAppend(&text, text.empty() ? "" : ", ", item.key(), " ", Shown(item.value()));
  }
  return "(" + text + ")";
}

}  // namespace

void Record(const std::string& table, Row row) {
  static Row& results = *new Row{{"machine", Machine()}};
  double load = 0;
  if (getloadavg(&load, 1) == 1) row["load"] = Rounded(load);
  absl::PrintF("%s %s\n", table, Shown(row));
  std::fflush(stdout);
  results[table].push_back(std::move(row));
  const absl::string_view name = absl::StripPrefix(program_invocation_short_name, "test_bench_");
  ExitCode(WriteFileAtomically(absl::StrCat(ResultsFolder(), "/", name, ".json"),
                               results.dump(1) + "\n"));
}

std::string ResultsFolder() {
  const char* shared = std::getenv("SHARE");
  return shared ? shared : test::BuiltProgram("../bench");
}

int ExitCode(const absl::Status& status) {
  if (!status.ok()) absl::PrintF("failed: %s\n", status.ToString());
  return status.ok() ? 0 : 1;
}

double Quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  const double rank = std::ceil(share * static_cast<double>(values.size()));
  return values[static_cast<size_t>(std::max(rank, 1.0)) - 1];
}

Row Spread(const std::vector<double>& values) {
  Row row = {{"least", Rounded(Quantile(values, 0))}, {"median", Rounded(Quantile(values, 0.5))}};
  if (values.size() >= 100) row["p99"] = Rounded(Quantile(values, 0.99));
  row["most"] = Rounded(Quantile(values, 1));
  row["all"] = Row::array();
  for (const double value : values) row["all"].push_back(Rounded(value));
  return row;
}

double Rounded(double value) { return std::stod(absl::StrFormat("%.3g", value)); }

Footprint FootprintOf(int pid) {
  std::optional<int64_t> resident, anonymous, peak;
  kernel::ParseKeyed(ReadFile(absl::StrCat("/proc/", pid, "/status")).value(),
                     {{"VmRSS", &resident}, {"RssAnon", &anonymous}, {"VmHWM", &peak}})
      .IgnoreError();
  clockid_t clock = 0;
  timespec cpu = {};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &cpu) != 0) std::abort();
  return {Bytes(resident.value_or(0)), Bytes(anonymous.value_or(0)), Bytes(peak.value_or(0)),
          absl::DurationFromTimespec(cpu)};
}

}  // namespace spillway::bench
