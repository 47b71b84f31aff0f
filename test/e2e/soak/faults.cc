#include "test/e2e/soak/faults.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <future>
#include <random>

namespace spillway::soak {
namespace {

// One fault as it is dealt. Each lasts until what it broke is back.
struct Blow {
  void Await(const std::string& what, const std::function<bool()>& condition) const {
    if (!e2e::WaitUntil(condition, kPatience)) run.logbook.Breach(kStuck, "waiting for " + what);
  }
  void Last(int least_seconds, int most_seconds) const {
    absl::SleepFor(absl::Seconds(least_seconds + (most_seconds - least_seconds) * length));
  }

  Run& run;
  std::string node;
  double length;  // From 0 to 1.
};

// Steadily, since the news that a replica is unready takes a moment to reach kube-proxy.
void AwaitReplicas(const Blow& blow) {
  absl::Time silent = SteadyNow();
  blow.Await("both replicas", [&] {
    if (!blow.run.stage.ReplicasAnswer()) silent = SteadyNow();
    return SteadyNow() - silent > absl::Seconds(3);
  });
}

void Signal(const std::string& node, int pid, const std::string& signal) {
  ASSERT_GT(pid, 0);
  EXPECT_EQ(Shell(node, R"(kill -s "$0" "$1")", {signal, absl::StrCat(pid)}), "");
}

void Crash(const std::string& node, const std::string& daemon) {
  const test::Outcome outcome = e2e::Lab({"crash", daemon}, {{"LAB_NODE", node.substr(4)}});
  EXPECT_EQ(outcome.code, 0) << outcome.output;
}

void KillAndAwaitSuccessor(const Blow& blow, const std::string& command, const std::string& node) {
  const std::vector<std::string> old = ContainerIds(*blow.run.stage.PodOf(command, node));
  Signal(node, PidOf(command, node), "KILL");
  blow.Await("a new " + command + " process on " + node, [&] {
    const PodPtr pod = blow.run.stage.PodOf(command, node);
    return IsUp(pod) && ContainerIds(*pod) != old;
  });
}

void KillAgent(const Blow& blow) {
  blow.run.logbook.BeginOutage("agent of " + blow.node);
  KillAndAwaitSuccessor(blow, "agent", blow.node);
  blow.run.logbook.EndOutage("agent of " + blow.node);
}

void KillLeader(const Blow& blow) {
  const std::string holder = blow.run.stage.Holder();
  KillAndAwaitSuccessor(blow, "cluster", blow.run.stage.LeaderNode());
  AwaitReplicas(blow);
  blow.Await("a new leader", [&] { return blow.run.stage.Holder() != holder; });
}

void FreezeLeader(const Blow& blow) {
  const std::string node = blow.run.stage.LeaderNode();
  const int pid = PidOf("cluster", node);
  Signal(node, pid, "STOP");
  blow.Await("a new leader", [&] { return blow.run.stage.LeaderNode() != node; });
  blow.Last(1, 2);
  Signal(node, pid, "CONT");
  AwaitReplicas(blow);
}

void RestartApiServer(const Blow& blow) {
  Crash("node1", "kube-apiserver");
  // The next fault is aimed by the test's own view, which must be current too.
  const absl::Time started = absl::Now();
  blow.Await("a renewal of the Lease", [&] {
    return blow.run.stage.LastRenewal() > started && blow.run.stage.pods.health().ok();
  });
}

// Of the tokens that kubelet has given the node's agent and replica.
std::vector<std::string> TokenDigests(const Blow& blow) {
  std::vector<std::string> digests;
  for (const char* component : {"agent", "cluster"}) {
    digests.push_back(Shell(
        blow.node,
        R"(cat /var/lib/kubelet/pods/"$0"/volumes/*projected/*/token | sha256sum | cut -c-64)",
        {Uid(*blow.run.stage.PodOf(component, blow.node))}));
  }
  return digests;
}

// A new kubelet asks for new tokens, which shows that it has taken up its pods again.
void RestartKubelet(const Blow& blow) {
  const std::vector<std::string> old = TokenDigests(blow);
  Crash(blow.node, "kubelet");
  blow.Await("kubelet on " + blow.node, [&] {
    absl::SleepFor(absl::Seconds(1));
    const std::vector<std::string> now = TokenDigests(blow);
    return now[0] != old[0] && now[1] != old[1];
  });
  AwaitReplicas(blow);
}

void RotateTokens(const Blow& blow) {
  const std::vector<std::string> old = TokenDigests(blow);
  RestartKubelet(blow);
  for (const std::string& digest : old) blow.run.stage.proxy.Revoke(digest);
  blow.run.stage.proxy.CutConnections();
}

void RestartContainerd(const Blow& blow) {
  Crash(blow.node, "containerd");
  blow.Await("containerd", [&] { return e2e::OnNode(blow.node, {"ctr", "version"}).code == 0; });
  blow.Last(2, 3);
}

void RestartHaproxy(const Blow& blow) {
  blow.run.logbook.BeginOutage("haproxy");
  e2e::Haproxy().Restart();
  blow.Await("HAProxy's servers",
             [&] { return blow.run.deployment.Served() && blow.run.rollingset.Served(); });
  blow.run.logbook.EndOutage("haproxy");
}

void Spoil(const Blow& blow, const std::string& mode, int most_seconds) {
  const ApiProxy& proxy = blow.run.stage.proxy;
  const int before = proxy.Spoilt(mode);
  proxy.Set(mode, true);
  if (mode == "expire") proxy.CutConnections();
  blow.Last(2, most_seconds);
  blow.Await("a request to spoil", [&] { return proxy.Spoilt(mode) > before; });
  proxy.Set(mode, false);
  blow.Last(2, 2);
}

// HAProxy still reaches node2's pods, so no request may fail; and a leader there still reaches
// HAProxy, which it must leave alone.
void Partition(const Blow& blow) {
  constexpr char kCut[] = R"(set -e
    iptables -t mangle -N cut
    for port in 8080 "$0"; do
      iptables -t mangle -A cut -p tcp --dport "$port" -j RETURN
      iptables -t mangle -A cut -p tcp --sport "$port" -j RETURN
    done
    iptables -t mangle -A cut -j DROP
    iptables -t mangle -A PREROUTING -s 10.200.0.2,10.244.2.0/24 -j cut
    iptables -t mangle -A POSTROUTING -d 10.200.0.2,10.244.2.0/24 -j cut)";
  constexpr char kHeal[] = R"(iptables -t mangle -D PREROUTING -s 10.200.0.2,10.244.2.0/24 -j cut
    iptables -t mangle -D POSTROUTING -d 10.200.0.2,10.244.2.0/24 -j cut
    iptables -t mangle -F cut && iptables -t mangle -X cut)";
  EXPECT_EQ(Shell("node1", kCut, {absl::StrCat(e2e::Haproxy().admin().port)}), "");
  blow.Last(8, 15);
  blow.Await("a leader on node1", [&] { return blow.run.stage.LeaderNode() == "node1"; });
  EXPECT_EQ(Shell("node1", kHeal), "");
  AwaitReplicas(blow);
}

void FillDisk(const Blow& blow) {
  blow.run.logbook.BeginOutage("disk of " + blow.node);
  EXPECT_THAT(Shell(blow.node, R"(head -c 8M /dev/zero >"$0/filler")", {kStateDir}),
              testing::HasSubstr("No space left"));
  blow.Last(5, 12);
  Shell(blow.node, R"(rm "$0/filler")", {kStateDir});
  blow.run.logbook.EndOutage("disk of " + blow.node);
}

// Faults that need the same thing take turns. So one replica is always there to answer the
// webhooks, which would otherwise fail open, and kubelet never starts without its runtime.
enum Needs { kAgent = 1, kReplica = 2, kRuntime = 4, kApi = 8, kBalancer = 16, kDisk = 32 };

struct Kind {
  const char* name;
  void (*inject)(const Blow&);
  int needs;
  int weight;  // The slow ones come less often.
  bool kills = false;
};

constexpr Kind kKinds[kKindsOfFault] = {
    {"agent killed", KillAgent, kAgent, 5, true},
    {"leader killed", KillLeader, kReplica, 2, true},
    {"leader frozen", FreezeLeader, kReplica, 1},
    {"API server restarted", RestartApiServer, kApi, 1},
    {"kubelet restarted", RestartKubelet, kReplica | kRuntime, 1},
    {"containerd restarted", RestartContainerd, kRuntime, 3},
    {"HAProxy restarted", RestartHaproxy, kBalancer, 2},
    {"watches expired", [](const Blow& blow) { Spoil(blow, "expire", 3); }, kApi, 2},
    {"429s", [](const Blow& blow) { Spoil(blow, "429", 7); }, kApi, 2},
    {"500s", [](const Blow& blow) { Spoil(blow, "500", 7); }, kApi, 2},
    {"node2 partitioned", Partition, kReplica, 1},
    {"tokens rotated", RotateTokens, kReplica | kRuntime | kApi, 1},
    {"disk full", FillDisk, kDisk, 3},
};

// The last third has no SIGKILL, so that every process lives long enough to show growth.
std::vector<const Kind*> Deal(int count, std::mt19937& random) {
  std::vector<const Kind*> dealt;
  for (bool first = true; std::ssize(dealt) < count; first = false) {
    const bool late = std::ssize(dealt) >= count * 2 / 3;
    std::vector<const Kind*> deck;
    for (const Kind& kind : kKinds) {
      if (first || !late || !kind.kills) deck.insert(deck.end(), first ? 1 : kind.weight, &kind);
    }
    absl::c_shuffle(deck, random);
    dealt.insert(dealt.end(), deck.begin(), deck.end());
  }
  dealt.resize(count);
  return dealt;
}

}  // namespace

void InjectFaults(Run& run, int count, uint32_t seed) {
  std::mt19937 random(seed);
  std::atomic<int> taken = 0;
  std::vector<std::future<void>> blows;
  for (const Kind* kind : Deal(count, random)) {
    const Blow blow = {run, kNodes[random() % 2], static_cast<double>(random() % 101) / 100};
    absl::SleepFor(absl::Milliseconds(random() % 1500));
    while (taken & kind->needs) absl::SleepFor(absl::Milliseconds(50));
    if (run.logbook.breaches().contains(kStuck)) break;
    taken |= kind->needs;
    const std::string name = absl::StrCat("fault ", blows.size() + 1, ", ", kind->name);
    blows.push_back(std::async(std::launch::async, [&, kind, blow, name] {
      Logbook::Say(
          absl::StrCat(name, " (dealt ", blow.node, ", led from ", run.stage.LeaderNode(), ")"));
      kind->inject(blow);
      Logbook::Say(name + ", is over");
      run.logbook.Count(absl::StrCat("faults: ", kind->name));
      taken &= ~kind->needs;
    }));
  }
  blows.clear();
  for (const char* mode : {"expire", "429", "500", "revoked"})
    run.logbook.Count(absl::StrCat("API calls spoilt: ", mode), run.stage.proxy.Spoilt(mode));
}

}  // namespace spillway::soak
