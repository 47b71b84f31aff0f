#include "test/e2e/rescue/leaks/leaks.h"

#include <absl/strings/numbers.h>
#include <absl/strings/substitute.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "agent/podstate/gates.h"
#include "test/e2e/support/lab.h"
#include "test/e2e/traffic/matrix/clients.h"

namespace spillway::e2e {
namespace {

constexpr absl::Duration kLoopPeriod = absl::Minutes(1);
constexpr absl::Duration kLongest = absl::Minutes(30);

// Making a site and starting its clients are not thread-safe.
absl::Mutex setting_up;

// Follows a namespace's containers.
class Runs {
 public:
  Runs(const std::string& ns, int replicas)
      : replicas_(replicas),
        pods_(Api(), {.resource = kube::kPods, .ns = ns}, kube::FromProtobuf<Pod>()),
        subscription_(pods_.Subscribe([this](const PodPtr& before, const PodPtr& after) {
          See(after ? *after : *before, !after);
        })) {}

  void Fill(Harm& harm) const {
    const absl::MutexLock lock(&mutex_);
    harm.runs_ended = static_cast<int>(ended_.size());
    harm.oom_kills = static_cast<int>(killed_.size());
    harm.least_ready = least_ready_;
    harm.at_least_ready = at_least_ready_;
  }

 private:
  void See(const Pod& pod, bool gone) {
    int ready = 0;
    std::string scene = absl::FormatTime(absl::Now(), absl::UTCTimeZone());
    for (const PodPtr& it : pods_.List()) {
      ready += podstate::IsReady(*it) && !IsTerminating(*it);
      absl::StrAppend(&scene, "; ", it->metadata().name(), podstate::IsReady(*it) ? "" : " unready",
                      IsTerminating(*it) ? " terminating" : "");
    }
    const absl::MutexLock lock(&mutex_);
    // The first list arrives one pod at a time.
    if ((ready >= replicas_ || least_ready_ != INT_MAX) && ready < least_ready_) {
      least_ready_ = ready;
      at_least_ready_ = scene;
    }
    for (const corev1::ContainerStatus& status : pod.status().containerstatuses()) {
      for (const corev1::ContainerState* state : {&status.laststate(), &status.state()}) {
        const auto& end = state->terminated();
        const auto run =
            std::pair(Uid(pod), state->has_running() ? state->running().startedat().seconds()
                                                     : end.startedat().seconds());
        if (run.second != 0 && (state->has_terminated() || gone)) ended_.insert(run);
        if (end.reason() == "OOMKilled" && end.exitcode() == 137) killed_.insert(run);
      }
    }
  }

  const int replicas_;
  mutable absl::Mutex mutex_;
  std::set<std::pair<std::string, int64_t>> ended_, killed_;
  int least_ready_ = INT_MAX;
  std::string at_least_ready_;
  kube::Informer<Pod> pods_;
  kube::Subscription subscription_;
};

// By the working set, as the metrics API would give it, but with none of its lag.
void EvictTheFull(const std::string& ns, int limit_mib) {
  for (const PodPtr& pod : ListPods(ns)) {
    const kube::Json summary = Api()
                                   .Get(kube::kNodes.Path("", pod->spec().nodename(), "proxy") +
                                        "/stats/summary?only_cpu_and_memory=true")
                                   .json();
    for (const kube::Json& each : kube::Items(summary, "pods")) {
      if (kube::Text(each, "podRef.uid") == Uid(*pod) &&
          kube::Integer(each, "memory.workingSetBytes") * 10 > MiB(limit_mib).count() * 9) {
        Api().Evict(ns, pod->metadata().name(), {.uid = Uid(*pod)});
      }
    }
  }
}

// Calls `done` twice a second, until it is true.
absl::Duration Keep(Keeper keeper, const std::string& ns, int limit_mib,
                    const std::function<bool()>& done) {
  const absl::Time start = SteadyNow();
  for (absl::Time look = start + kLoopPeriod; !done() && SteadyNow() < start + kLongest;
       absl::SleepFor(absl::Milliseconds(500))) {
    if (keeper != Keeper::kLoop || SteadyNow() < look) continue;
    look += kLoopPeriod;
    EvictTheFull(ns, limit_mib);
  }
  return SteadyNow() - start;
}

void Add(const Tally& part, Tally& sum) {
  sum.sent += part.sent;
  sum.failed += part.failed;
  for (const auto& [failure, count] : part.failures) sum.failures[failure] += count;
}

}  // namespace

std::string Leaking(int limit_mib, int mib_per_second, const std::string& env) {
  return absl::Substitute(
      "resources: {limits: {memory: $0Mi}}, readinessProbe: {tcpSocket: {port: 8080}, "
      "periodSeconds: 1, timeoutSeconds: 10}, env: [{name: GRACEFUL, value: '1'}, {name: LEAK, "
      "value: '$1'}, $2]",
      limit_mib, mib_per_second, env);
}

std::vector<incident::Spec> IncidentsOf(const std::string& ns) {
  std::vector<incident::Spec> specs;
  const kube::Json list = Api().Get(incident::kIncidents.Collection(ns)).json();
  for (const kube::Json& item : kube::Items(list, "items"))
    specs.push_back(incident::ReadStored(item).spec);
  return specs;
}

Harm RunLeakingService(const LeakingService& service) {
  absl::ReleasableMutexLock lock(&setting_up);
  const Site site({.arm = Arm::kPlain,
                   .kind = service.kind,
                   .replicas = service.replicas,
                   .container = Leaking(service.limit_mib, service.mib_per_second),
                   .pod_annotations =
                       service.keeper == Keeper::kSpillway ? "spillway.dev/rescue: 'true'" : ""});
  lock.Release();
  if (service.replicas > 1) {
    EXPECT_OK(site.Run({"create", "pdb", "web", "--selector=app=web", "--max-unavailable=1"}));
  }
  EXPECT_TRUE(WaitUntil([&] { return site.Converged(service.replicas); }));
  site.AwaitClusterIp();

  Harm harm = {site.ns()};
  const Runs runs(site.ns(), service.replicas);
  auto clients = Clients::Start(ClientKind::kKeptBusy, site);
  absl::Time started = SteadyNow();
  harm.took = Keep(service.keeper, site.ns(), service.limit_mib, [&] {
    // Each set of clients stops by itself, a while after this.
    if (SteadyNow() - started > absl::Seconds(90) && site.Converged(service.replicas)) {
      Add(std::exchange(clients, Clients::Start(ClientKind::kKeptBusy, site))->Finish(),
          harm.tally);
      started = SteadyNow();
    }
    runs.Fill(harm);
    return harm.finished = harm.runs_ended >= service.lifetimes * service.replicas;
  });
  absl::SleepFor(absl::Seconds(3));
  Add(clients->Finish(), harm.tally);
  return harm;
}

Harm RunHungryJob(Keeper keeper, int limit_mib) {
  Harm harm = {absl::StrCat("job-", static_cast<int>(keeper), "-",
                            absl::ToUnixSeconds(absl::Now()) % 10000)};
  EXPECT_OK(
      CreateNamespace(harm.ns, keeper == Keeper::kSpillway ? "spillway.dev/rescue=enabled" : ""));
  const Runs runs(harm.ns, 0);
  EXPECT_OK(Apply(
      absl::Substitute(R"(apiVersion: batch/v1
kind: Job
metadata: {name: hungry}
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: "lab.local/web:1", $0}]}}}
)",
                       Leaking(limit_mib, 3,
                               absl::Substitute("{name: WORK, value: '$0'}", limit_mib * 13 / 10))),
      harm.ns));
  harm.took = Keep(keeper, harm.ns, limit_mib, [&] {
    const kube::Json job =
        Api().Get(kube::Resource{"batch/v1", "jobs"}.Path(harm.ns, "hungry")).json();
    harm.finished = kube::Integer(job, "status.succeeded") > 0;
    return harm.finished || kube::Integer(job, "status.failed") > 0;
  });
  runs.Fill(harm);
  return harm;
}

}  // namespace spillway::e2e
