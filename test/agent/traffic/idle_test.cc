#include "agent/traffic/idle.h"

#include <absl/strings/str_cat.h>

#include <filesystem>

#include "agent/balancer/tcp.h"
#include "agent/base/http_server.h"
#include "agent/traffic/connections.h"
#include "test/agent/traffic/sample/sample.h"
#include "test/support/support.h"

namespace spillway::traffic {
namespace {

using test::At;
using ::testing::ElementsAre;

DrainStep StepAt(double seconds, std::optional<double> clear_at, std::optional<int> connections) {
  Pod pod = test::WebPod();
  test::StartDrain(pod);
  test::SetDrainVerdict(pod, {.clear_at = clear_at ? std::optional(At(*clear_at)) : std::nullopt});
  return NextDrainStep(*podstate::ReadDrain(pod), false, connections, absl::Seconds(10),
                       At(seconds))
      .step;
}

TEST(Idle, ReleaseWaitsForSettleAndThenForTheLastRequest) {
  EXPECT_EQ(StepAt(11.999, 2, 0), DrainStep::kSettle);
  EXPECT_EQ(StepAt(12, 2, 0), DrainStep::kIdle);
  EXPECT_EQ(StepAt(19.9, 2, 1), DrainStep::kAwaitIdle);
  EXPECT_EQ(StepAt(19.9, 2, std::nullopt), DrainStep::kAwaitIdle);
  EXPECT_EQ(StepAt(20, 2, 0), DrainStep::kIdle);
}

TEST(Idle, ASlowBalancerIsAwaitedUntilTheDeadline) {
  EXPECT_EQ(StepAt(45, std::nullopt, 0), DrainStep::kAwaitClear);
  EXPECT_EQ(StepAt(55, 45, 0), DrainStep::kIdle);
  EXPECT_EQ(StepAt(89.999, std::nullopt, 0), DrainStep::kAwaitClear);
  EXPECT_EQ(StepAt(90, std::nullopt, 5), DrainStep::kDeadline);
}

TEST(DrainState, WhatIsCopiedOrStaleCountsAsNone) {
  Pod pod = test::WebPod();
  test::StartDrain(pod);
  test::SetDrainVerdict(pod, {.ports = {80}, .clear_at = At(1.234)});
  EXPECT_EQ(podstate::ReadDrain(pod)->verdict->clear_at, At(1.234));
  test::StartDrain(pod, podstate::Cause::kEviction, At(5));
  EXPECT_FALSE(podstate::ReadDrain(pod)->verdict);
  EXPECT_TRUE(podstate::IsIsolated(pod));
  pod.mutable_metadata()->set_uid("a copy");
  EXPECT_FALSE(podstate::IsIsolated(pod));
}

constexpr char kHeader[] = "  sl  local_address rem_address   st tx_queue\n";

std::string Table(const std::string& rows = "") { return kHeader + rows; }

TEST(Connections, OnlyEstablishedSocketsOnThePortsCount) {
  EXPECT_THAT(*ParsePeers(Table(" 0: 00000000:1F90 00000000:0000 0A 0\n"
                                " 1: 0100000A:1F90 0200000A:C000 01 0\n"
                                " 2: 0100000A:1F90 0200000A:C001 06 0\n"
                                " 3: 0100000A:C002 0200000A:1F90 01 0\n"
                                " 4: 000000FD000000000000000001000000:1F90 "
                                "000000FD000000000000000002000000:0050 01 0\n"),
                          {8080}),
              ElementsAre("10.0.0.2:49152", "[fd00::2]:80"));
  for (const std::string& bad :
       {std::string(), std::string("\n"), Table(" 1: 0100000A:1F90 02"), Table(" 1: x y 01\n")}) {
    EXPECT_FALSE(ParsePeers(bad, {8080}).ok()) << bad;
  }
}

TEST(Connections, TheKernelsOwnTableShowsALiveOne) {
  const auto server = *HttpServer::Start({.address = "127.0.0.1:0"}, nullptr);
  const auto connection = balancer::Dial({"127.0.0.1", server->port()}, absl::Seconds(30));
  ASSERT_OK(connection);
  EXPECT_TRUE(test::Eventually(
      [&] { return ParsePeers(*ReadFile("/proc/self/net/tcp"), {server->port()})->size() == 1; }));
}

TEST(Connections, AreReadFromThePodsOldestProcessAndAreUnknownWithoutOne) {
  const test::TempDir proc;
  const auto add = [&](const std::string& pid, const std::string& cgroup, int started,
                       const std::string& rows) {
    proc.Write(pid + "/cgroup", "0::" + cgroup + "\n");
    proc.Write(pid + "/stat", absl::StrCat(pid, " (a) b) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 ",
                                           started, " 0\n"));
    proc.Write(pid + "/net/tcp", Table(rows));
  };
  add("10", "/../../kubepods-burstable-poda_b.slice/cri-containerd-2.scope", 900, "");
  add("20", "/../../kubepods-burstable-poda_b.slice/cri-containerd-1.scope", 100,
      " 1: 0100000A:1F90 0200000A:C000 01 0\n");
  add("25", "/../../kubepods-burstable-poda_b.slice/crio-conmon-1.scope", 50, "");
  add("30", "/kubepods/podc-d/1", 1, "");
  const ConnectionCounter counter(proc.path());
  EXPECT_EQ(counter.Peers("a-b", {8080})->size(), 1);
  EXPECT_EQ(counter.Peers("c-d", {8080})->size(), 0);
  EXPECT_FALSE(counter.Peers("e-f", {8080}).ok());

  add("20", "/system.slice/reused-pid.service", 999, "");
  EXPECT_FALSE(counter.Peers("a-b", {8080}).ok());
  std::filesystem::remove(proc / "30/net/tcp");
  EXPECT_FALSE(counter.Peers("c-d", {8080}).ok());
}

}  // namespace
}  // namespace spillway::traffic
