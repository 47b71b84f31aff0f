// Scenes mostly wait, so each test plays several at once.
#include <absl/strings/match.h>
#include <absl/strings/substitute.h>

#include <future>
#include <nlohmann/json.hpp>

#include "sdk/container.h"
#include "test/e2e/rescue/leaks/leaks.h"
#include "test/e2e/support/lab.h"
#include "test/e2e/support/silent_port.h"

namespace spillway::e2e {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

void AtOnce(const std::vector<std::function<void()>>& scenes) {
  std::vector<std::future<void>> running;
  running.reserve(scenes.size());
  for (const auto& scene : scenes) running.push_back(std::async(std::launch::async, scene));
}

void ExpectUnharmed(const LeakingService& service) {
  SCOPED_TRACE(absl::StrCat(service.kind, " of ", service.replicas));
  const Harm harm = RunLeakingService(service);
  EXPECT_TRUE(harm.finished);
  EXPECT_EQ(harm.oom_kills, 0);
  EXPECT_GT(harm.tally.sent, 100);
  const std::string events =
      Kubectl({"get", "events", "-n", harm.ns, "--sort-by=.firstTimestamp", "-o",
               "custom-columns=:.firstTimestamp,:.involvedObject.name,:.reason"})
          .value_or("");
  EXPECT_THAT(harm.tally.failures, IsEmpty()) << events;
  EXPECT_GE(harm.least_ready, service.replicas - (service.kind == "StatefulSet"))
      << harm.at_least_ready << events;
  // The ceiling lasts 44 s, which is about three turns. A StatefulSet's last pod may meet it while
  // it drains, and is then stopped a little early.
  if (service.kind != "StatefulSet") {
    EXPECT_THAT(EventMessages(harm.ns, "ContainerStopped"), IsEmpty());
  }
  const std::vector<incident::Spec> incidents = IncidentsOf(harm.ns);
  ASSERT_EQ(incidents.size(), 1);
  EXPECT_EQ(incidents[0].type(), "Rescue");
  EXPECT_EQ(incidents[0].workload().kind(), service.kind);
  EXPECT_EQ(incidents[0].limit(), "256Mi");
  EXPECT_EQ(incidents[0].diagnosis(), "Leak");
}

void ExpectJobFinishes() {
  const Harm harm = RunHungryJob(Keeper::kSpillway, 64);
  EXPECT_TRUE(harm.finished);
  EXPECT_EQ(*Kubectl({"get", "-n", harm.ns, "job", "hungry",
                      "-o=jsonpath={.spec.template.spec.containers[0].resources.limits.memory}"}),
            "64Mi");
  EXPECT_TRUE(WaitUntil([&] {
    const auto incidents = IncidentsOf(harm.ns);
    return incidents.size() == 1 && incidents[0].suggested_limit() == "96Mi" &&
           incidents[0].diagnosis() == "LimitTooLow";
  })) << Kubectl({"get", "-n", harm.ns, "memoryincidents", "-oyaml"}).value_or("");
}

void ExpectServicesRunOn(int lifetimes) {
  AtOnce({[=] { ExpectUnharmed({.lifetimes = lifetimes}); },
          [=] { ExpectUnharmed({.replicas = 4, .lifetimes = lifetimes}); },
          [=] { ExpectUnharmed({.kind = "StatefulSet", .replicas = 3, .lifetimes = lifetimes}); },
          ExpectJobFinishes});
}

TEST(Rescue, LeakingServicesFailNoRequestAndAHungryJobFinishes) {
  SPILLWAY_REQUIRE_LAB();
  ExpectServicesRunOn(1);
}

TEST(Rescue, LeakingServicesFailNoRequestInTenLifetimes) {
  SPILLWAY_REQUIRE_LAB();
  ExpectServicesRunOn(10);
}

// A pod "web" that cannot be replaced, and leaks 4 MiB/s into 64Mi. Returns it once it has ended.
Pod RunBarePod(const std::string& ns, const std::string& annotations, const std::string& first = "",
               const std::string& metadata = "") {
  EXPECT_OK(CreateNamespace(ns, "spillway.dev/rescue=enabled"));
  if (!first.empty()) EXPECT_OK(Apply(first, ns));
  EXPECT_TRUE(WaitUntil([&] {
    return Apply(absl::Substitute(R"(apiVersion: v1
kind: Pod
metadata: {name: web, annotations: {$0}, $2}
spec: {restartPolicy: Never, containers: [{name: main, image: "lab.local/web:1", $1}]}
)",
                                  annotations, Leaking(64, 4), metadata),
                 ns)
        .ok();
  }));
  EXPECT_TRUE(WaitUntil([&] { return IsFinished(*GetPod(ns, "web")); }));
  return *GetPod(ns, "web");
}

int ExitCode(const Pod& pod) {
  return pod.status().containerstatuses(0).state().terminated().exitcode();
}

void ExpectSaid(const std::string& ns, const std::string& reason, const std::string& text) {
  EXPECT_TRUE(WaitUntil([&] { return !EventMessages(ns, reason).empty(); })) << reason;
  EXPECT_THAT(EventMessages(ns, reason), Contains(HasSubstr(text)));
}

TEST(Rescue, ALimitGoesNoHigherThanItMayAndTheContainerThenGetsSigterm) {
  AtOnce({[] {
            const Pod pod = RunBarePod(
                "greedy", "spillway.dev/rescue-ceiling: 4Gi, spillway.dev/rescue-room: 4Gi");
            EXPECT_EQ(DeclaredMemoryLimit(pod, "main"), MiB(96));
            EXPECT_EQ(ExitCode(pod), 0);
            ExpectSaid("greedy", "BadAnnotation", "rescue.ceiling holds");
            ExpectSaid("greedy", "ContainerStopped", Uid(pod));
          },
          [] {
            const Pod pod = RunBarePod("fixed", "spillway.dev/rescue-ceiling: 100%");
            EXPECT_EQ(DeclaredMemoryLimit(pod, "main"), MiB(64));
            EXPECT_EQ(ExitCode(pod), 0);
          },
          [] {
            const Pod pod =
                RunBarePod("quota", "",
                           "apiVersion: v1\nkind: ResourceQuota\n"
                           "metadata: {name: q}\nspec: {hard: {limits.memory: 84Mi}}\n");
            EXPECT_GT(DeclaredMemoryLimit(pod, "main"), MiB(64));
            EXPECT_LE(DeclaredMemoryLimit(pod, "main"), MiB(84));
            EXPECT_EQ(ExitCode(pod), 0);
            ExpectSaid("quota", "ContainerStopped", "quota");
          },
          [] {
            const Pod pod = RunBarePod("out", "spillway.dev/rescue: 'false'");
            EXPECT_EQ(DeclaredMemoryLimit(pod, "main"), MiB(64));
            EXPECT_EQ(ExitCode(pod), 137);
          }});
}

void ExpectRaiseThroughASlowWebhook() {
  const SilentPort silent;
  const Pod pod = RunBarePod("slow", "",
                             absl::Substitute(R"(apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: slow}
webhooks:
  - name: slow.example.com
    clientConfig: {url: "https://127.0.0.1:$0/"}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/resize]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: slow}}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
)",
                                              silent.port()));
  EXPECT_EQ(DeclaredMemoryLimit(pod, "main"), MiB(96));
  EXPECT_EQ(ExitCode(pod), 0);
}

// `init` is the body of an init container, and `kind` a Job or a Deployment.
void StartWithInit(const std::string& ns, const std::string& kind, const std::string& init) {
  ASSERT_OK(CreateNamespace(ns, "spillway.dev/rescue=enabled"));
  const bool job = kind == "Job";
  ASSERT_OK(Apply(absl::Substitute(R"(apiVersion: $0/v1
kind: $1
metadata: {name: app}
spec:
  $2
  template:
    metadata: {labels: {app: app}}
    spec:
      restartPolicy: $3
      initContainers: [{name: first, image: "lab.local/web:1", $4}]
      containers: [{name: main, image: "lab.local/busybox:1", args: [-c, sleep 40]}]
)",
                                   job ? "batch" : "apps", kind,
                                   job ? "backoffLimit: 0" : "selector: {matchLabels: {app: app}}",
                                   job ? "Never" : "Always", init),
                  ns));
}

void ExpectJobOutlivesItsSidecar() {
  StartWithInit("sidecar", "Job", "restartPolicy: Always, " + Leaking(64, 4));
  ExpectSaid("sidecar", "ContainerStopped", "Container first");
  EXPECT_OK(
      Kubectl({"wait", "-n", "sidecar", "--for=condition=Complete", "--timeout=90s", "job/app"}));
}

void ExpectInitContainerLeftAlone() {
  StartWithInit("init", "Deployment",
                "resources: {limits: {memory: 64Mi}}, "
                "env: [{name: LEAK, value: '1'}, {name: WORK, value: '58'}]");
  EXPECT_OK(Kubectl({"rollout", "status", "-n", "init", "--timeout=2m", "deployment/app"}));
  EXPECT_THAT(IncidentsOf("init"), IsEmpty());
  EXPECT_OK(Kubectl({"delete", "-n", "init", "deployment", "app"}));
}

TEST(Rescue, ASlowApiServerASidecarAndAnInitContainerCostNoPod) {
  AtOnce(
      {ExpectRaiseThroughASlowWebhook, ExpectJobOutlivesItsSidecar, ExpectInitContainerLeftAlone});
}

TEST(Rescue, APodThatAnAutoscalerResizesIsLeftToIt) {
  ASSERT_OK(Apply(R"(apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalpodautoscalers.autoscaling.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, for a test"}
spec:
  group: autoscaling.k8s.io
  scope: Namespaced
  names: {kind: VerticalPodAutoscaler, plural: verticalpodautoscalers}
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
)"));
  ASSERT_OK(Kubectl(
      {"wait", "--for=condition=Established", "crd/verticalpodautoscalers.autoscaling.k8s.io"}));
  // The garbage collector leaves a pod alone whose owner's kind it does not know.
  const Pod pod = RunBarePod("scaled", "", R"(apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: mine}
spec: {targetRef: {kind: App, name: web}, updatePolicy: {updateMode: InPlaceOrRecreate}}
)",
                             "ownerReferences: [{apiVersion: example.com/v1, kind: App, name: web, "
                             "uid: u, controller: true}]");
  EXPECT_EQ(DeclaredMemoryLimit(pod, "main"), MiB(64));
  ExpectSaid("scaled", "RescueSkipped", "VerticalPodAutoscaler mine");
}

// As docs/oomkilled.md has it. The hook needs 16 MiB, which the limit did not leave.
TEST(Rescue, AHookLearnsOfTheRescueAndHasRoomBeforeSigterm) {
  SPILLWAY_REQUIRE_LAB();
  const test::TempDir dumps;
  ASSERT_OK(CreateNamespace("dump", "spillway.dev/rescue=enabled"));
  ASSERT_OK(Apply(absl::Substitute(R"(apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}, annotations: {spillway.dev/rescue-room: 20Mi}}
    spec:
      terminationGracePeriodSeconds: 10
      containers:
        - name: app
          image: lab.local/busybox:1
          args: [-c, "trap 'echo term >>/dumps/$$HOSTNAME; exit' TERM; head -c 100m /dev/zero >/heap/a;
                      while :; do head -c 256k /dev/zero >>/heap/a; sleep 0.25; done"]
          resources: {limits: {memory: 128Mi}}
          lifecycle:
            preStop:
              exec:
                command: [sh, -c, "exec >>/dumps/$$HOSTNAME 2>&1; test -s /spillway/rescuing &&
                                   dd bs=16M count=1 if=/dev/zero of=/dev/null 2>/dev/null && echo dumped"]
          volumeMounts:
            - {name: spillway, mountPath: /spillway}
            - {name: heap, mountPath: /heap}
            - {name: dumps, mountPath: /dumps}
      volumes:
        - {name: heap, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
        - {name: dumps, hostPath: {path: "$0"}}
        - name: spillway
          downwardAPI:
            items: [{path: rescuing, fieldRef: {fieldPath: "metadata.annotations['spillway.dev/rescuing']"}}]
)",
                                   dumps.path()),
                  "dump"));
  ASSERT_TRUE(WaitUntil([] { return !ListPods("dump").empty(); }));
  const std::string first = ListPods("dump")[0]->metadata().name();
  ASSERT_TRUE(WaitUntil([&] { return !GetPod("dump", first); }));
  EXPECT_EQ(ReadFile(dumps / first).value_or(""), "dumped\nterm\n");
  EXPECT_OK(Kubectl({"delete", "-n", "dump", "deployment", "app"}));
}

}  // namespace
}  // namespace spillway::e2e
