// lab.sh on a host with cgroup v2 and systemd: the guest, running this machine's programs.
#include <absl/strings/substitute.h>

#include <filesystem>

#include "test/e2e/guest_node/bed/guest.h"
#include "test/e2e/support/lab.h"

namespace spillway::e2e {
namespace {

// Runs lab.sh in a unit whose root is this machine's, with the guest's disk over /boot, where no
// checkout or tool can be.
absl::StatusOr<std::string> InnerLab(const std::string& arguments) {
  return InGuest(absl::Substitute(
      "systemd-run --quiet --wait --pipe -p RootDirectory=/host -p MountAPIVFS=yes "
      "-p BindPaths=/run -p BindPaths=/var/tmp:/boot -p KillMode=process "
      "-E LAB_STATE=/boot/lab -E TMPDIR=/boot -E LAB_PATIENCE=30 -E LAB_PODS_MIB=512 "
      "-E LAB_TOOLS='$0' -E LAB_BIN='$1' /usr/bin/bash '$2/test/lab/lab.sh' $3",
      getenv("LAB_TOOLS"), getenv("LAB_BIN"), std::filesystem::current_path().string(), arguments));
}

TEST(LabOnCgroupV2, RunsAPodUnderItsLimitsAndLeavesNoCgroupBehind) {
  SPILLWAY_REQUIRE_LAB();
  ASSERT_OK(GuestNode({"up", "--no-kubelet", "--host-root", "--mem", "3072"}));
  ASSERT_OK(InnerLab("up"));

  ASSERT_OK(InnerLab("exec kubectl run hog --image lab.local/hog:1 -- 100 0"));
  ASSERT_OK(InnerLab("exec kubectl wait --for condition=Ready --timeout 10m pod/hog"));
  EXPECT_EQ(InnerLab("exec cat /sys/fs/cgroup/kubepods/memory.max").value_or(""), "536870912");
  EXPECT_TRUE(WaitUntil([] {
    return NumberInGuest("cat /sys/fs/cgroup/system.slice/k8s-lab-*/*/kubepods/memory.current") >
           MiB(100).count();
  }));

  ASSERT_OK(InnerLab("down"));
  EXPECT_TRUE(WaitUntil(
      [] { return InGuest("find /sys/fs/cgroup -name 'k8s-lab-*'").value_or("?").empty(); }));
}

}  // namespace
}  // namespace spillway::e2e

int main(int argc, char** argv) { return spillway::e2e::GuestTestMain(argc, argv); }
