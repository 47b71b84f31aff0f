#include "test/bench/race/field.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "sdk/status_macros.h"
#include "test/e2e/support/lab.h"

namespace spillway::bench {
namespace {

using e2e::Api;
using e2e::Container;

constexpr char kNs[] = "default";

kube::Json ManifestOf(const PodKind& kind, const std::string& name) {
  const kube::Json container = {
      {"name", "main"},
      {"image", absl::StrCat("lab.local/", kind.image, ":1")},
      {"args", kind.args},
      {"resources", {{"requests", {{"memory", kind.memory}, {"cpu", kind.cpu}}}}}};
  return {{"metadata", {{"name", name}}},
          {"spec",
           {{"nodeName", "node1"},
            {"restartPolicy", "Never"},
            {"automountServiceAccountToken", false},
            {"containers", kube::Json::array({container})}}}};
}

bool HasStarted(const PodKind& kind, const PodPtr& pod) {
  return pod && IsConditionTrue(*pod, "Ready") &&
         (kind.image != "hog" ||
          absl::StartsWith(Api().Get(kube::kPods.Path(kNs, pod->metadata().name(), "log")).body,
                           "ready"));
}

bool IsHarmed(const Container& container) {
  const PodPtr pod = e2e::GetPod(kNs, container.pod()->metadata().name());
  return container.AwaitExit({}) || !pod || IsTerminating(*pod);
}

}  // namespace

PodKind HogOf(const std::string& name, int start_mib, int mib_per_second) {
  return {.name = name, .args = {absl::StrCat(start_mib), absl::StrCat(mib_per_second)}};
}

PodKind ShellOf(const std::string& name, const std::string& script) {
  return {.name = name, .image = "busybox", .args = {"-c", script}};
}

PodKind ReaderOf(Bytes size) {
  return ShellOf("reader",
                 absl::StrCat("truncate -s ", size.count(), " /tmp/f; ",
                              "while :; do dd if=/tmp/f of=/dev/null bs=256k; done 2>/dev/null"));
}

absl::StatusOr<std::vector<Container>> StartPods(const PodKind& kind, int count) {
  static int serial = 0;
  std::vector<std::string> names;
  while (std::ssize(names) < count) {
    names.push_back(absl::StrCat(kind.name, "-", ++serial));
    SPILLWAY_RETURN_IF_ERROR(
        Api().Create(kube::kPods.Collection(kNs), ManifestOf(kind, names.back())).status());
  }
  std::vector<Container> started;
  for (const std::string& name : names) {
    PodPtr pod;
    if (!e2e::WaitUntil([&] { return HasStarted(kind, pod = e2e::GetPod(kNs, name)); },
                        absl::Minutes(4))) {
      return absl::DeadlineExceededError(
          absl::StrCat(name, " did not start: ", pod ? pod->status().message() : "it is gone"));
    }
    started.emplace_back(pod);
  }
  return started;
}

absl::Status AwaitEnded(const std::vector<Container>& pods) {
  const auto ended = [](const Container& container) {
    const PodPtr pod = e2e::GetPod(kNs, container.pod()->metadata().name());
    return !pod || IsFinished(*pod);
  };
  if (e2e::WaitUntil([&] { return absl::c_all_of(pods, ended); })) return absl::OkStatus();
  return absl::DeadlineExceededError("kubelet did not end a dead pod");
}

absl::Status Bystanders::Start(Bytes ballast) {
  PodKind within = HogOf("within", static_cast<int>(ballast.count() >> 20), 0);
  within.memory = FormatBytesExactly(ballast + MiB(16));
  SPILLWAY_RETURN_IF_ERROR(Add(within));
  return Add(HogOf("steady", 100, 0));
}

absl::Status Bystanders::Add(const PodKind& kind, int count) {
  SPILLWAY_ASSIGN_OR_RETURN(std::vector<Container> pods, StartPods(kind, count));
  absl::c_move(pods, std::back_inserter(pods_));
  return absl::OkStatus();
}

int Bystanders::Harmed() const { return static_cast<int>(absl::c_count_if(pods_, IsHarmed)); }

absl::Status Bystanders::Clear() {
  pods_.clear();
  return e2e::RemovePods(kNs);
}

absl::StatusOr<std::vector<Container>> Leakers::Take(int count) {
  harmed_ += static_cast<int>(
      std::erase_if(waiting_, [](const Container& pod) { return pod.AwaitExit({}); }));
  if (std::ssize(waiting_) < count) {
    SPILLWAY_ASSIGN_OR_RETURN(std::vector<Container> more, StartPods(kind_, batch_));
    absl::c_move(more, std::back_inserter(waiting_));
  }
  std::vector<Container> taken;
  for (; std::ssize(taken) < count; waiting_.pop_back()) {
    taken.push_back(std::move(waiting_.back()));
  }
  return taken;
}

absl::Status Contender::Enter(Bytes mark) const {
  const std::string amount = FormatBytesExactly(mark);
  SPILLWAY_RETURN_IF_ERROR(e2e::SetHostConfig(kind == Kind::kSpillway
                                                  ? "eviction: {memory: {hard: " + amount + "}}"
                                                  : "eviction: {plugins: []}"));
  static e2e::Environment present;
  e2e::Environment wanted;
  if (kind == Kind::kKubelet || kind == Kind::kKubeletNotified) {
    wanted = {{"LAB_EVICTION_HARD", amount},
              {"LAB_MEMCG_NOTIFY", kind == Kind::kKubeletNotified ? "true" : "false"}};
  }
  if (std::exchange(present, wanted) == wanted) return absl::OkStatus();
  const test::Outcome restarted = e2e::Lab({"restart-kubelet"}, wanted);
  if (restarted.code != 0) return absl::InternalError(restarted.output);
  // kubelet arms its notification in a round of its own, and the first may find no statistics.
  absl::SleepFor(absl::Seconds(11));
  return absl::OkStatus();
}

}  // namespace spillway::bench
