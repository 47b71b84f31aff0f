// Failed requests and duration of a rollout and a node drain: plain Kubernetes, a preStop sleep,
// and Spillway, from one run. Then how promptly Spillway takes each of its own steps.
#include <absl/algorithm/container.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "agent/kube/informer.h"
#include "agent/podstate/balancer_verdict.h"
#include "agent/podstate/drain_state.h"
#include "agent/podstate/gates.h"
#include "test/e2e/support/lab.h"
#include "test/e2e/traffic/site/site.h"

namespace spillway::e2e {
namespace {

constexpr int kRuns = 3;
constexpr int kReplicas = 4;
// The follower's lag, and a margin.
constexpr char kSettleForLag[] = "2500ms";
// HAProxy has stopped sending by the time it says so.
constexpr char kSettleForHaproxy[] = "0s";

using Samples = std::vector<absl::Duration>;

absl::Duration Quantile(Samples samples, double quantile) {
  if (samples.empty()) return absl::InfiniteDuration();
  absl::c_sort(samples);
  return samples[static_cast<size_t>(quantile * static_cast<double>(samples.size() - 1))];
}

void InstallWith(const char* settle) {
  EXPECT_OK(Install(absl::StrFormat("drain: {settle: %s}\nbalancers: {haproxy: {address: '%s'}}",
                                    settle, Haproxy().admin().ToString())));
}

// Returns when the old pods have gone and their successors are ready.
void Restart(const Site& site) {
  const auto old = site.Pods();
  EXPECT_OK(site.Run({"rollout", "restart", "deployment/web"}));
  EXPECT_TRUE(WaitUntil([&] { return site.Converged(kReplicas, old); }));
}

// Returns when kubectl does. The selector leaves Spillway's own replica where it is.
void DrainNode(const Site&) {
  EXPECT_OK(Kubectl({"drain", "node2", "--force", "--pod-selector=!app.kubernetes.io/name"}));
}

struct Contender {
  const char* name;
  Arm arm;
  const char* container = "";
};

struct Result {
  void Add(const Site& site, bool slow, void (*operation)(const Site&)) {
    Load load(site.port(), slow);
    absl::SleepFor(absl::Seconds(2));
    const absl::Time began = SteadyNow();
    operation(site);
    durations.push_back(SteadyNow() - began);
    EXPECT_TRUE(site.Settles(kReplicas));
    const Tally tally = load.Finish();
    sent += tally.sent;
    failed += tally.failed;
  }

  Samples durations;
  int sent = 0;
  int failed = 0;
};

// Returns the median duration of the node drain with fast requests.
absl::Duration Measure(const Contender& contender) {
  absl::Duration fast_drain;
  for (const bool slow : {false, true}) {
    Result restart;
    Result drain;
    for (int run = 0; run < (slow ? 1 : kRuns); ++run) {
      const Site site(
          {.arm = contender.arm, .container = contender.container, .pod_spec = kSpread});
      EXPECT_TRUE(site.Settles(kReplicas));
      drain.Add(site, slow, DrainNode);
      EXPECT_OK(Kubectl({"uncordon", "node2"}));
      if (run == 0) restart.Add(site, slow, Restart);
    }
    absl::PrintF("%-34s %-9s", contender.name, slow ? "1% of 5 s" : "all fast");
    for (const Result& result : {restart, drain}) {
      absl::PrintF(" | %5d / %-6d %5.1f s", result.failed, result.sent,
                   absl::ToDoubleSeconds(Quantile(result.durations, 0.5)));
    }
    absl::PrintF("\n");
    if (!slow) fast_drain = Quantile(drain.durations, 0.5);
  }
  return fast_drain;
}

void Report(const char* what, const Samples& samples, const char* target) {
  const auto ms = [&](double quantile) {
    return absl::ToDoubleMilliseconds(Quantile(samples, quantile));
  };
  absl::PrintF("%-44s %5d %8.2f %8.2f %8.2f  %s\n", what, samples.size(), ms(0.5), ms(0.99), ms(1),
               target);
}

// When a watch first showed each pod in each state.
class Milestones {
 public:
  Milestones()
      : pods_(Api(), {.resource = kube::kPods}, kube::FromProtobuf<Pod>()),
        subscription_(pods_.Subscribe([this](const PodPtr&, const PodPtr& pod) {
          if (pod) Note(*pod);
        })) {}

  absl::Time When(const Pod& pod, const std::string& state) {
    absl::Time when = absl::InfiniteFuture();
    EXPECT_TRUE(WaitUntil([&] {
      const absl::MutexLock lock(&mutex_);
      const auto found = times_.find({Uid(pod), state});
      if (found != times_.end()) when = found->second;
      return found != times_.end();
    }));
    return when;
  }

 private:
  void Note(const Pod& pod) {
    const auto verdict = podstate::ReadBalancerVerdict(pod).value_or(podstate::BalancerVerdict());
    const auto drain = podstate::ReadDrain(pod).value_or(podstate::Drain());
    const absl::MutexLock lock(&mutex_);
    for (const auto& [state, reached] : std::map<std::string, bool>{
             {"healthy", !verdict.empty() && verdict[0].state == balancer::State::kHealthy},
             {"open", IsConditionTrue(pod, podstate::kBalancerGate)},
             {"clear", drain.verdict && drain.verdict->clear_at},
             {"released", drain.released}}) {
      if (reached) times_.emplace(std::pair(Uid(pod), state), SteadyNow());
    }
  }

  absl::Mutex mutex_;
  std::map<std::pair<std::string, std::string>, absl::Time> times_;
  kube::Informer<Pod> pods_;
  kube::Subscription subscription_;
};

void MeasureSteps() {
  Milestones milestones;
  const Site site({.replicas = 20});
  EXPECT_TRUE(site.Settles(20));
  Samples opening;
  Samples releasing;
  for (const PodPtr& pod : site.Pods()) {
    opening.push_back(milestones.When(*pod, "open") - milestones.When(*pod, "healthy"));
    Fd request = ConnectTo(*pod);
    EXPECT_OK(Api().Evict(site.ns(), pod->metadata().name(), {}).status());
    milestones.When(*pod, "clear");
    // So that the close falls at every point between two counts.
    absl::SleepFor(absl::Milliseconds(10 * releasing.size()));
    request = {};
    const absl::Time idle = SteadyNow();
    releasing.push_back(milestones.When(*pod, "released") - idle);
  }
  Report("verdict to open gate", opening, "under 500");
  Report("last connection closed to release", releasing, "under 1000");
}

void MeasureReviews() {
  // Its gates are in place, and it is not ready, so neither review changes anything.
  const Site site({.kind = "Pod", .container = "args: ['9999']"});
  WebhookCaller caller(*LeaderPod());
  const PodPtr pod = site.Pods().front();
  absl::SleepFor(absl::Seconds(5));
  const auto time = [](const std::function<void()>& call) {
    Samples samples;
    for (int i = -10; i < 2000; ++i) {
      const absl::Time began = SteadyNow();
      call();
      if (i >= 0) samples.push_back(SteadyNow() - began);
    }
    return samples;
  };
  for (const auto& [path, operation] :
       {std::pair{"/pods/create", "CREATE"}, {"delete.spillway.dev", "DELETE"}}) {
    const std::string review = ReviewOf(*pod, operation);
    const std::string url = path;
    Report(absl::StrFormat("%s review of %d bytes, unchanged", operation, review.size()).c_str(),
           time([&] { EXPECT_EQ(caller.Post(url, review).value().code, 200); }), "p99 under 5");
  }
  Report("peer: the API server's GET of that pod", time([&] { GetPod(site.ns(), "web"); }), "");
}

int Run() {
  if (!InLab()) return absl::PrintF("skipped: needs the lab\n"), 77;
  absl::PrintF(
      "%d replicas, 200 requests/s: failed / sent, and duration. The drain with fast requests "
      "runs %d times, for a sum and a median.\n\n",
      kReplicas, kRuns);
  absl::PrintF("%-34s %-9s | %-22s | %s\n", "", "requests", "rollout restart", "kubectl drain");
  InstallWith(kSettleForLag);
  Measure({"plain Kubernetes", Arm::kPlain});
  const absl::Duration sleep =
      Measure({"preStop: sleep 5", Arm::kPlain, "lifecycle: {preStop: {sleep: {seconds: 5}}}"});
  const absl::Duration late = Measure({"Spillway, same balancer", Arm::kLate});
  InstallWith(kSettleForHaproxy);
  const absl::Duration managed = Measure({"Spillway, programming HAProxy", Arm::kManaged});
  absl::PrintF(
      "\nNode drain against the sleep, all fast: %.2fx with settle %s; %.2fx programming "
      "HAProxy.\n\n",
      absl::FDivDuration(late, sleep), kSettleForLag, absl::FDivDuration(managed, sleep));

  absl::PrintF("%-44s %5s %8s %8s %8s  %s\n", "milliseconds", "n", "median", "p99", "max",
               "target");
  MeasureReviews();
  MeasureSteps();
  return ::testing::UnitTest::GetInstance()->ad_hoc_test_result().Failed() ? 1 : 0;
}

}  // namespace
}  // namespace spillway::e2e

int main(int argc, char** argv) {
  return spillway::e2e::RunWithCluster(argc, argv, {.nodes = 2}, spillway::e2e::Run);
}
