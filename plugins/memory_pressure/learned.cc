#include "plugins/memory_pressure/learned.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <bit>

namespace spillway::memory {
namespace {

constexpr absl::string_view kFirstLine = "learned 1\n";
constexpr absl::string_view kLastLine = "end\n";
constexpr size_t kMostSteps = 64;
// The year 2255. Zero stands for the infinite past.
constexpr int64_t kLatest = 9'000'000'000'000'000;

int64_t Number(Key key) { return std::bit_cast<int64_t>(key); }
int64_t Number(Bytes bytes) { return bytes.count(); }
int64_t Number(absl::Duration duration) { return absl::ToInt64Microseconds(duration); }
int64_t Number(absl::Time time) {
  return std::clamp<int64_t>(absl::ToUnixMicros(time), 0, kLatest);
}

template <typename... Values>
void AddLine(std::string& text, absl::string_view word, const Values&... values) {
  absl::StrAppend(&text, word);
  (absl::StrAppend(&text, " ", Number(values)), ...);
  text += '\n';
}

void AddCurve(std::string& text, absl::string_view word, Key key, const Curve& curve, Key run = 0) {
  if (curve.steps.empty()) return;
  AddLine(text, word, key, run, curve.seen, curve.usage, curve.top, curve.habit.peak,
          curve.habit.swing, curve.habit.kept, curve.habit.seen);
  for (const Curve::Step& step : curve.steps) {
    AddLine(text, "step", step.from, step.to, step.level, step.pause);
  }
}

// The numbers of one line, in turn.
class Line {
 public:
  explicit Line(absl::string_view text) : words_(absl::StrSplit(text, ' ')) {}

  absl::string_view word() const { return words_[0]; }
  bool ok() const { return ok_; }

  Key NextKey() { return std::bit_cast<Key>(Next(INT64_MIN, INT64_MAX)); }
  Bytes NextBytes() { return Bytes(Next(-kMaxPlausibleBytes.count(), kMaxPlausibleBytes.count())); }
  absl::Duration NextDuration() { return absl::Microseconds(Next(0, kLatest)); }
  absl::Time NextTime() {
    const int64_t micros = Next(0, kLatest);
    return micros == 0 ? absl::InfinitePast() : absl::FromUnixMicros(micros);
  }

 private:
  int64_t Next(int64_t least, int64_t most) {
    int64_t value = 0;
    ok_ = ok_ && ++at_ < words_.size() && absl::SimpleAtoi(words_[at_], &value) && value >= least &&
          value <= most;
    return ok_ ? value : 0;
  }

  const std::vector<absl::string_view> words_;
  size_t at_ = 0;
  bool ok_ = true;
};

Curve* ReadCurve(Line& line, History& history) {
  const Key key = line.NextKey(), run = line.NextKey();
  if (line.word() == "pod") history.pods[key].run = run;
  Curve& curve = line.word() == "pod"       ? history.pods[key].curve
                 : line.word() == "service" ? history.services[key]
                                            : history.outside[key];
  curve = {.seen = line.NextTime(),
           .usage = line.NextBytes(),
           .top = line.NextBytes(),
           .habit = {line.NextBytes(), line.NextBytes(), line.NextDuration(), line.NextTime()}};
  return &curve;
}

// A curve only rises, and ends before it was last seen.
bool ReadStep(Line& line, Curve& curve) {
  const Curve::Step step = {line.NextTime(), line.NextTime(), line.NextBytes(),
                            line.NextDuration()};
  const bool follows = curve.steps.empty() || (step.from >= curve.steps.back().to &&
                                               step.level > curve.steps.back().level);
  curve.steps.push_back(step);
  return follows && step.from > absl::InfinitePast() && step.from <= step.to &&
         step.to <= curve.seen && curve.steps.size() <= kMostSteps;
}

}  // namespace

std::string ToText(const Knowledge& knowledge) {
  const auto& [history, kernel, ledger] = knowledge;
  std::string text(kFirstLine);
  AddLine(text, "surveys", history.since, history.until);
  for (const auto& [key, pod] : history.pods) AddCurve(text, "pod", key, pod.curve, pod.run);
  for (const auto& [key, curve] : history.services) AddCurve(text, "service", key, curve);
  for (const auto& [key, curve] : history.outside) AddCurve(text, "outside", key, curve);
  if (kernel.node_cache) AddLine(text, "node-kernel", *kernel.node_cache, kernel.least_held);
  for (const auto& [key, pod] : kernel.pods) AddLine(text, "pod-kernel", key, pod.all, pod.held);
  AddLine(text, "soft-victim", ledger.last_soft_victim);
  for (const absl::Time time : ledger.bystanders) AddLine(text, "bystander", time);
  absl::StrAppend(&text, kLastLine);
  return text;
}

absl::StatusOr<Knowledge> KnowledgeFromText(absl::string_view text) {
  if (!absl::ConsumePrefix(&text, kFirstLine)) return absl::DataLossError("unknown first line");
  if (!absl::ConsumeSuffix(&text, kLastLine)) return absl::DataLossError("cut short");
  Knowledge knowledge;
  auto& [history, kernel, ledger] = knowledge;
  Curve* curve = nullptr;
  int number = 1;
  for (const absl::string_view written : absl::StrSplit(text, '\n')) {
    ++number;
    Line line(written);
    const absl::string_view word = line.word();
    bool sound = true;
    if (word == "surveys") {
      history.since = line.NextTime();
      history.until = line.NextTime();
    } else if (word == "pod" || word == "service" || word == "outside") {
      curve = ReadCurve(line, history);
      sound = curve->seen <= history.until;
    } else if (word == "step") {
      sound = curve && ReadStep(line, *curve);
    } else if (word == "node-kernel") {
      kernel.node_cache = line.NextBytes();
      kernel.least_held = line.NextBytes();
    } else if (word == "pod-kernel") {
      KernelMemory::OfPod& pod = kernel.pods[line.NextKey()];
      pod = {line.NextBytes(), line.NextBytes()};
      sound = pod.held >= Bytes() && pod.held <= pod.all;
    } else if (word == "soft-victim") {
      ledger.last_soft_victim = line.NextTime();
    } else if (word == "bystander") {
      ledger.bystanders.push_back(line.NextTime());
    }
    if (!sound || !line.ok())
      return absl::DataLossError(absl::StrCat("line ", number, " is damaged"));
  }
  return knowledge;
}

}  // namespace spillway::memory
