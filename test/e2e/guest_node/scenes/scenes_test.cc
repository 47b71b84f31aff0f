// What only a whole node with cgroup v2 shows: protected cache, swap, systemd units and a real
// disk. The pods have about 900 MiB between them. The marks are 300Mi, 150Mi and 75Mi.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <filesystem>

#include "test/e2e/guest_node/bed/guarded_guest.h"

namespace spillway::e2e {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

// Each look into the guest starts processes there, which is not free.
bool WaitSlowly(const std::function<bool()>& condition) {
  return WaitUntil(
      [&] {
        absl::SleepFor(absl::Seconds(2));
        return condition();
      },
      kGuestPatience);
}

TEST_F(GuardedGuest, TheWarningNamesALeakingServiceThatStartedAfterTheAgent) {
  ASSERT_OK(AwaitPods());
  const std::string lab = getenv("LAB_STATE");
  std::filesystem::copy(lab + "/rootfs/hog/hog", lab + "/guest/share/hog",
                        std::filesystem::copy_options::overwrite_existing);
  const std::string unit = absl::StrCat("backup-", absl::ToUnixSeconds(absl::Now()), ".service");
  const absl::Cleanup stop = [&] { EXPECT_OK(InGuest("systemctl stop " + unit)); };
  // It stops under the hard mark, since nothing would stop it before the kernel.
  ASSERT_OK(InGuest(absl::StrCat(R"(cat >/run/leak <<'END'
while [ $(awk '/^MemAvailable/ {print $2}' /proc/meminfo) -gt 135000 ]; do
  /run/hog 16 0 exit | { read -r _; echo >/run/taken; cat; } &
  read -r _ </run/taken
done
wait
END
cp /share/hog /run/; rm -f /run/taken; mkfifo /run/taken
systemd-run --slice system-nightly.slice --unit )",
                                 unit, " sh /run/leak")));

  ASSERT_TRUE(WaitSlowly([] { return MemAvailable() < MiB(150); }));
  const auto names_it = Contains(HasSubstr("/system.slice/system-nightly.slice/" + unit));
  const auto warnings = [] { return EventMessages("", "EvictionHeldBack", kGuest); };
  EXPECT_TRUE(WaitUntil([&] { return testing::Matches(names_it)(warnings()); }))
      << testing::PrintToString(warnings());
}

TEST_F(GuardedGuest, ASteadyPodThatMaySwapStaysAndALeakerGoesOnceItCanSwapNoMore) {
  ASSERT_OK(InGuest("swapon /dev/vdb"));
  const absl::Cleanup off = [&] {
    // What they have swapped out would not fit.
    for (const char* pod : {"steady", "leaker"}) Signal(pod, "KILL").IgnoreError();
    EXPECT_OK(InGuest("swapoff /dev/vdb"));
  };
  // LimitedSwap gives a Burstable pod its request's share of the swap: here 3.4 times the request.
  Add({.name = "steady", .start_mib = 550, .request = "200Mi"});
  Add({.name = "leaker", .mib_per_second = 15, .request = "32Mi"});
  AddScript("guaranteed", "limits: {memory: 550Mi, cpu: 500m}", R"(
      trap 'for i in $(seq 100); do dd if=/dev/zero of=/memory/$i bs=1M count=5; sleep 0.5; done' USR1
      echo ready; while :; do sleep 1 || :; done)");
  ASSERT_OK(AwaitPods());

  ASSERT_OK(Signal("guaranteed", "USR1"));
  ASSERT_TRUE(WaitSlowly([&] {
    return !Victims().empty() || CgroupNumber("guaranteed", "memory.current") > MiB(500).count();
  }));
  ASSERT_THAT(Victims(), IsEmpty());
  ASSERT_GT(CgroupNumber("steady", "memory.swap.current"), 0);

  ASSERT_OK(Signal("leaker", "USR1"));
  ExpectOnlyVictim("leaker");
}

TEST_F(GuardedGuest, WhenCacheInUseThrashesTheGrowingPodGoesAndKubeletStaysReady) {
  const auto ready_since = [] {
    return Kubectl(
               {"get", "node", kGuest, "-o",
                R"(jsonpath={.status.conditions[?(@.type=="Ready")]['status','lastTransitionTime']})"})
        .value_or("");
  };
  const std::string before = ready_since();
  ASSERT_THAT(before, testing::StartsWith("True "));
  AddScript("db", "requests: {memory: 600Mi}", "exec table /disk/table 550");
  Add({.name = "grower", .start_mib = 250, .mib_per_second = 2, .request = "16Mi"});
  ASSERT_OK(AwaitPods());
  // Beside an emulated CPU a disk is far too fast, and the pod would wait for the CPU instead.
  ASSERT_OK(Systemctl("db", "set-property --runtime $unit 'IOReadIOPSMax=/dev/vda 25'"));

  ASSERT_OK(Signal("grower", "USR1"));
  // By the kernel's own estimate there is plenty left, all the way down to the soft mark.
  Bytes available;
  ASSERT_TRUE(WaitSlowly([&] {
    return !Victims().empty() || !IsUntouched("grower") || (available = MemAvailable()) < MiB(250);
  }));
  ASSERT_GE(available, MiB(250)) << "the node was left to thrash";
  ExpectOnlyVictim("grower");
  EXPECT_EQ(ready_since(), before);
}

TEST_F(GuardedGuest, ALeakerGoesFirstBesideCacheThatMemoryQosProtects) {
  ASSERT_OK(GuestNode({"restart-kubelet", "featureGates: {MemoryQoS: true}"}));
  const absl::Cleanup restore = [] {
    EXPECT_OK(GuestNode({"restart-kubelet"}));
    // kubelet leaves what it has set.
    EXPECT_OK(InGuest(R"(for slice in kubepods kubepods-burstable; do
                           systemctl set-property --runtime $slice.slice MemoryMin=0; done)"));
  };
  AddScript("db", "requests: {memory: 400Mi}", R"(
      truncate -s 360M /disk/table; cat /disk/table >/dev/null; echo ready; sleep 1d)");
  Add({.name = "leaker", .start_mib = 100, .mib_per_second = 20, .request = "16Mi"});
  ASSERT_OK(AwaitPods());
  ASSERT_EQ(CgroupNumber("db", "memory.min"), MiB(400).count());
  // kubelet sets the tiers above once a minute, and without them the pod has no protection.
  ASSERT_TRUE(WaitSlowly([&] {
    return CgroupNumber("db", "../memory.min") >= MiB(400).count() &&
           CgroupNumber("db", "../../memory.min") >= MiB(400).count();
  }));
  ASSERT_GT(CgroupNumber("db", "memory.current"), MiB(350).count());

  ASSERT_OK(Signal("leaker", "USR1"));
  ExpectOnlyVictim("leaker");
}

}  // namespace
}  // namespace spillway::e2e

int main(int argc, char** argv) { return spillway::e2e::GuestTestMain(argc, argv); }
