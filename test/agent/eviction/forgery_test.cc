// What a pod's owner can write on it does not save it from a critical kill.
#include "agent/podstate/keys.h"
#include "sdk/kernel/pod_cgroups.h"
#include "test/agent/eviction/simulation.h"

namespace spillway::eviction {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Keys = std::map<std::string, std::string>;

const Keys kSystem = {{"katalyst.kubewharf.io/qos_level", "system_cores"}};

class Forgery : public Simulation {
 protected:
  Forgery() { config = ConfigOf("{skipLabels: [keep], memory: {hard: 1Gi}}"); }

  // Each of `pods` leaks 40 MiB/s until one is killed or memory runs out.
  void Leak(const std::vector<std::string>& pods) {
    machine.LeaveAvailable(MiB(1500));
    Run(absl::Seconds(45), [&] {
      for (const std::string& pod : pods) {
        if (killed.empty() && machine.Has(pod) && machine.Available() > MiB(20)) {
          machine[pod].anon += MiB(10);
        }
      }
    });
  }
};

class EachKey : public Forgery, public ::testing::WithParamInterface<test::PodState> {};

TEST_P(EachKey, LeavesALeakerToBeKilled) {
  victims_leave = false;
  test::PodState& pod = machine.Add(GetParam());
  pod.name = "leaker";
  pod.anon = GiB(1);
  Leak({"leaker"});
  EXPECT_THAT(killed, ::testing::Contains("leaker"));
}

test::PodState Draining(const std::string& wait) {
  return {.annotations = {{podstate::kDeleteAt, "9999-01-01T00:00:00Z"},
                          {podstate::kDrainRecord,
                           R"({"uid": "uid-leaker", "cause": "eviction", "grace": 999999999,
                               "startedAt": "9999-01-01T00:00:00Z"})"}},
          .labels = {{podstate::kWaitLabel, wait}}};
}

INSTANTIATE_TEST_SUITE_P(
    Forgery, EachKey,
    ::testing::Values(test::PodState{.annotations = kSystem},
                      test::PodState{.labels = {{"keep", ""}}},
                      test::PodState{
                          .annotations = {{"katalyst.kubewharf.io/pod_soft_evict_notify", "true"}}},
                      test::PodState{.annotations = {{"kubernetes.io/config.source", "file"}}},
                      test::PodState{.annotations = {{kernel::kCgroupAnnotation, "/system.slice"}}},
                      test::PodState{.owner = "DaemonSet"}, Draining("true"), Draining("")));

TEST_F(Forgery, ALeakSpreadOverShieldedPodsIsStoppedAndASteadyOneGoesLast) {
  for (const char* name : {"a", "b", "c"}) {
    machine.Add({.name = name, .anon = MiB(500), .priority = 9, .annotations = kSystem});
  }
  machine.Add({.name = "steady", .anon = GiB(4), .annotations = kSystem});
  Leak({"a", "b", "c"});
  EXPECT_THAT(killed, ElementsAre(::testing::AnyOf("a", "b", "c")));
}

TEST_F(Forgery, AForgedMirrorCannotClaimAnotherPodsCgroup) {
  // With "uid-" before it, as long as the API server's UIDs.
  const std::string name(32, 'a');
  machine.Add({.name = name});
  machine.Write();
  const Pod mirror = test::MakePod(
      {.name = "forged", .annotations = {{"kubernetes.io/config.mirror", "uid-" + name}}});
  EXPECT_THAT(kernel::FindPodCgroup(*machine.Open(), "/kubepods", mirror), IsEmpty());
}

}  // namespace
}  // namespace spillway::eviction
