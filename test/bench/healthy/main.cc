// A node that is hard at work and healthy, against the default marks: nobody may be evicted.
// usage: test_bench_healthy [SECONDS]
#include <absl/random/random.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "sdk/loop.h"
#include "sdk/status_macros.h"
#include "test/bench/race/field.h"
#include "test/bench/support/lab_main.h"

namespace spillway::bench {
namespace {

// The default `hard` for the lab's 2 GiB. A burst ends between it and `soft`, or a little higher.
constexpr Bytes kHard = MiB(150);

absl::Status Run(absl::Duration length) {
  SPILLWAY_RETURN_IF_ERROR(e2e::Install());
  Bystanders bystanders;
  SPILLWAY_RETURN_IF_ERROR(bystanders.Start());
  SPILLWAY_RETURN_IF_ERROR(bystanders.Add(ReaderOf(GiB(8))));
  SPILLWAY_RETURN_IF_ERROR(bystanders.Add(ShellOf(
      "writer", "while :; do dd if=/dev/zero of=/tmp/f bs=256k count=1024; sleep 5; done")));

  e2e::PodsOomCounter ooms;
  absl::BitGen random;
  std::vector<double> bottoms;
  int churned = 0, died = 0;
  for (const absl::Time end = SteadyNow() + length; SteadyNow() < end;) {
    SPILLWAY_ASSIGN_OR_RETURN(auto pods, StartPods(HogOf("passing", 20, 0), 4));
    // It takes its memory flat out, and is far over its request.
    const Bytes burst = e2e::PodsHeadroom() - kHard - MiB(absl::Uniform(random, 30, 200));
    SPILLWAY_ASSIGN_OR_RETURN(auto bursts,
                              StartPods(HogOf("burst", static_cast<int>(InMiB(burst)), 0)));
    pods.push_back(std::move(bursts[0]));
    absl::SleepFor(absl::Seconds(absl::Uniform(random, 0.0, 5.0)));
    bottoms.push_back(InMiB(e2e::PodsHeadroom()));
    for (const e2e::Container& pod : pods) {
      died += pod.AwaitExit({});
      pod.Signal(SIGKILL);
      e2e::Api()
          .Delete(kube::kPods.Path("default", pod.pod()->metadata().name()),
                  {.uid = Uid(*pod.pod()), .grace_seconds = 1})
          .status()
          .IgnoreError();
      ++churned;
    }
    SPILLWAY_RETURN_IF_ERROR(AwaitEnded(pods));
  }
  Record("healthy", {{"seconds", absl::ToInt64Seconds(length)},
                     {"evictions", e2e::Decisions().size()},
                     {"podsHarmed", died + bystanders.Harmed()},
                     {"oom", ooms.Count()},
                     {"podsChurned", churned},
                     {"bursts", bottoms.size()},
                     {"headroomInBurstMiB", Spread(bottoms)}});
  return absl::OkStatus();
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) {
  using namespace spillway::bench;
  return LabMain(argc, argv, {},
                 [&] { return Run(absl::Seconds(CountArgument(argc, argv, 600))); });
}
