// The disk plugin, on a node whose emptyDirs share a small filesystem.
#include <absl/strings/substitute.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "sdk/status_macros.h"
#include "test/e2e/leak/leak.h"
#include "test/e2e/support/lab.h"

namespace spillway::e2e {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr char kNs[] = "default";

absl::Status StartWriter(const std::string& name, const std::string& script) {
  const absl::Status applied = Apply(absl::Substitute(R"(apiVersion: v1
kind: Pod
metadata: {name: $0}
spec: {restartPolicy: Never, volumes: [{name: disk, emptyDir: {}}],
  containers: [{name: main, image: "lab.local/busybox:1", args: [-ec, $1],
    volumeMounts: [{name: disk, mountPath: /disk}]}]}
)",
                                                      name, kube::Dump(script)));
  return applied.ok() ? WaitForReady(kNs, name).status() : applied;
}

absl::Status InstallWithDisk() {
  const test::TempDir dir;
  std::filesystem::copy("deploy/daemonset", dir / "base", std::filesystem::copy_options::recursive);
  std::filesystem::copy("deploy/daemonset/disk", dir / "disk");
  dir.Write("kustomization.yaml", "{resources: [base], components: [disk]}");
  dir.Write("base/config.yaml", R"(eviction: {plugins: ["*", disk-pressure-eviction-plugin],
                                   disk: {minFreePercent: 30, minFreeInodesPercent: 30}})");
  SPILLWAY_RETURN_IF_ERROR(LoadSpillwayImage());
  SPILLWAY_RETURN_IF_ERROR(Kubectl({"apply", "-k", dir.path()}).status());
  return WaitUntil([] { return AgentPod("node1") != nullptr; })
             ? absl::OkStatus()
             : absl::DeadlineExceededError("no agent is ready");
}

class Disk : public testing::Test {
 protected:
  void SetUp() override {
    SPILLWAY_REQUIRE_LAB();
    if (GetPod(kNs, "neighbour")) return;
    ASSERT_EQ(OnNode("node1", {"mount", "-t", "tmpfs", "-o", "size=256m,nr_inodes=4000", "small",
                               "/var/lib/kubelet/pods"})
                  .code,
              0);
    ASSERT_OK(InstallWithDisk());
    // It holds more than a filler ever does, and ends at its first failed write.
    ASSERT_OK(StartWriter("neighbour", R"(dd if=/dev/zero of=/disk/table bs=1M count=130
        dd if=/dev/zero of=/layer bs=1M count=7
        while :; do echo row >/disk/new; rm /disk/new; sleep 0.1; done)"));
    ASSERT_TRUE(WaitUntil([] {
      return kube::Dump(AskAgent({"explain", "neighbour"})).find("it uses 130Mi") !=
             std::string::npos;
    }));
  }

  static void ExpectOnlyVictim(const std::string& pod, const std::string& why) {
    ASSERT_TRUE(WaitUntil([&] { return !GetPod(kNs, pod) || IsFinished(*GetPod(kNs, pod)); }));
    EXPECT_THAT(EventMessages(kNs, "EvictCreated", pod), Contains(HasSubstr(why)));
    const PodPtr neighbour = GetPod(kNs, "neighbour");
    EXPECT_TRUE(neighbour && !IsTerminating(*neighbour) && !IsFinished(*neighbour));
    EXPECT_TRUE(WaitUntil([&] { return !GetPod(kNs, pod); }));
  }
};

TEST_F(Disk, APodThatFillsItIsEvictedBeforeItsNeighboursWriteFails) {
  ASSERT_OK(StartWriter("filler", R"(for i in $(seq 999); do
      dd if=/dev/zero of=/disk/$i bs=1M count=1 || :; sleep 0.2; done)"));
  ExpectOnlyVictim("filler", "The disk (/var/lib/kubelet/pods) has");
  EXPECT_TRUE(WaitUntil([] {
    return testing::Matches(HasSubstr("disk-pressure-eviction-plugin"))(
        Kubectl({"get", "memoryincidents", "-o", "yaml"}).value_or(""));
  }));
  EXPECT_THAT(
      Spillway(AgentPod("node1"), {"top"}).value_or(""),
      testing::AllOf(HasSubstr("Pressure on disk"), HasSubstr("/var/lib/kubelet/pods inodes"),
                     HasSubstr("Pods in /var/lib/kubelet/pods:"),
                     HasSubstr("Pods in /var/lib/containerd:")));
  // Its writable layer, on another filesystem.
  EXPECT_THAT(Spillway(AgentPod("node1"), {"explain", "neighbour"}).value_or(""),
              HasSubstr("disk (/var/lib/containerd): it uses 7"));
}

TEST_F(Disk, SoIsOneThatUsesUpItsInodes) {
  ASSERT_OK(StartWriter("files", R"(for i in $(seq 999); do
      for j in $(seq 30); do touch /disk/$i-$j || :; done; sleep 0.2; done)"));
  ExpectOnlyVictim("files", "inodes free");
}

}  // namespace
}  // namespace spillway::e2e

int main(int argc, char** argv) { return spillway::e2e::TestMain(argc, argv); }
