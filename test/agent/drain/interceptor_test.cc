// The Eviction webhook, on an API server that fails and a cache that lags.
#include "agent/drain/interceptor.h"

#include <absl/strings/match.h>

#include <future>
#include <nlohmann/json.hpp>

#include "agent/base/metrics_registry.h"
#include "agent/podstate/rescue_turn.h"
#include "test/agent/control/simulated/simulated.h"
#include "test/agent/kube/fake/fake_client.h"
#include "test/agent/traffic/sample/sample.h"
#include "test/support/support.h"

namespace spillway::drain {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// As the API server frames it: the magic, then the object as field 2 of a runtime.Unknown.
kube::Response InProtobuf(const Pod& pod) {
  google::protobuf::UnknownFieldSet envelope;
  envelope.AddLengthDelimited(2, pod.SerializeAsString());
  std::string bytes;
  envelope.SerializeToString(&bytes);
  return test::Ok(std::string("k8s\0", 4) + bytes);
}

kube::Response List(const std::string& items) {
  return test::Ok(R"({"metadata": {"resourceVersion": "1"}, "items": [)" + items + "]}");
}

constexpr char kReplicaSet[] = R"({
    "metadata": {"namespace": "ns", "uid": "set", "ownerReferences": [{"controller": true,
        "apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "deployment"}]},
    "spec": {"selector": {"matchLabels": {"app": "web", "pod-template-hash": "h"}}}})";
constexpr char kDeployment[] = R"({"metadata": {"uid": "deployment"},
    "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "web"}}}})";

class InterceptorTest : public testing::Test {
 protected:
  InterceptorTest() {
    policies_.MarkSynced();
    EXPECT_TRUE(test::Eventually([this] { return traffic_.Synced(); }));
    config_.hold = absl::Seconds(30);
  }

  kube::Response Serve(const kube::Request& request) {
    if (request.on_data) return test::Hang(request);
    if (request.path.starts_with("/api/v1/namespaces?"))
      return List(R"({"metadata": {"name": "ns", "labels": {"spillway.dev/traffic": "enabled"}}})");
    if (request.path.starts_with("/api/v1/services"))
      return List(R"(
          {"metadata": {"name": "web", "namespace": "ns"}, "spec": {"selector": {"app": "web"}}},
          {"metadata": {"name": "web", "namespace": "plain"}, "spec": {"selector": {"app": "web"}}})");
    if (absl::StrContains(request.path, "targetgroupbindings")) return List("");
    if (errors_-- > 0) return test::Refusal(500, "InternalError");
    if (absl::StrContains(request.path, "poddisruptionbudgets")) return List("");
    if (absl::StrContains(request.path, "replicasets")) return test::Ok(kReplicaSet);
    if (absl::StrContains(request.path, "deployments")) return test::Ok(kDeployment);
    Pod pod = stored_;
    if (request.method == "PATCH") {
      patch_ = kube::ParseJson(request.body);
      test::StartDrain(pod, podstate::Cause::kEviction, absl::Now());
      pods_.Put(FullName(pod), pod, Uid(pod));
    }
    return InProtobuf(pod);
  }

  module::AdmissionAnswer Evict(const std::string& user = "someone", kube::Json review = {}) {
    interceptor_.Review(
        {.operation = "CREATE",
         .ns = stored_.metadata().namespace_(),
         .name = "web",
         .user = user,
         .json = std::make_shared<kube::Json>(std::move(review))},
        [this](module::AdmissionAnswer answer) { answer_.set_value(std::move(answer)); });
    return answer_.get_future().get();
  }

  void PutDeploymentsPod() {
    Pod pod = test::WebPod({{"app", "web"}, {kTemplateHash, "h"}});
    test::SetController(pod, "ReplicaSet");
    pod.mutable_metadata()->mutable_ownerreferences(0)->set_uid("set");
    pods_.Put("ns/web", stored_ = pod);
  }

  // As the API server has it.
  Pod stored_ = test::WebPod();
  std::atomic<int> errors_ = 0;
  kube::Json patch_;
  std::promise<module::AdmissionAnswer> answer_;
  traffic::DrainConfig config_;
  MetricsRegistry metrics_;
  test::RealRuntime real_;
  test::FakeEvents events_;
  kube::Cache<Pod> pods_;
  kube::Cache<SpillwayNode> spillway_nodes_;
  kube::Cache<Budget> budgets_;
  kube::Cache<NetworkPolicy> policies_;
  test::FakeClient client_{[this](const kube::Request& request) { return Serve(request); }};
  const module::ClusterContext context_ = {.agent_user = "agent",
                                           .metrics = &metrics_,
                                           .runtime = &real_.runtime,
                                           .client = &client_,
                                           .events = &events_,
                                           .pods = &pods_,
                                           .spillway_nodes = &spillway_nodes_,
                                           .defer = [](const auto& task) { task(); }};
  const traffic::ClusterTraffic traffic_{context_};
  Interceptor interceptor_{
      {context_, &traffic_, &budgets_, &policies_, [this] { return config_; }}};
};

TEST_F(InterceptorTest, OutlastsAFewErrorsOfTheApiServer) {
  pods_.Put("ns/web", test::WebPod());
  errors_ = 3;
  EXPECT_THAT(Evict().json_patch, HasSubstr("dryRun"));
  EXPECT_THAT(events_.Reasons(), ElementsAre("DrainStarted"));
}

TEST_F(InterceptorTest, AnAgentThatAsksForADrainGetsASuccessorFirst) {
  PutDeploymentsPod();
  Evict("agent",
        kube::ParseJson(
            R"({"object": {"metadata": {"annotations": {"spillway.dev/drain": "true"}}}})"));
  EXPECT_EQ(kube::At(patch_, "metadata.labels"),
            (kube::Json{{kTemplateHash, nullptr}, {podstate::kWaitLabel, "true"}}));
  EXPECT_THAT(events_.All().at(0).message, HasSubstr("serves until its successor is Ready"));
}

TEST_F(InterceptorTest, AnAgentThatAsksForNoDrainWaitsForNothing) {
  PutDeploymentsPod();
  EXPECT_EQ(Evict("agent").json_patch, "");
  EXPECT_TRUE(patch_.is_null());
}

TEST_F(InterceptorTest, AnnouncesTheDeadlineThatThePodsNodeWillKeep) {
  pods_.Put("ns/web", test::WebPod());
  SpillwayNode node;
  node.mutable_status()->mutable_drain()->set_deleteafter("15s");
  spillway_nodes_.Put("node1", node);
  Evict();
  EXPECT_THAT(events_.All().at(0).message, HasSubstr("within 15s"));
}

TEST_F(InterceptorTest, LetsThePodGoOnceErrorsHaveOutlastedTheHold) {
  pods_.Put("ns/web", test::WebPod());
  errors_ = 1000;
  config_.hold = absl::Milliseconds(100);
  EXPECT_EQ(Evict().json_patch, "");
  EXPECT_THAT(events_.Reasons(), ElementsAre("DrainSkipped"));
}

TEST_F(InterceptorTest, DrainsAPodThatTheCacheStillShowsAsUnready) {
  Pod starting = test::WebPod();
  test::SetCondition(starting, "Ready", false);
  pods_.Put("ns/web", starting);
  EXPECT_THAT(Evict().json_patch, HasSubstr("dryRun"));
}

TEST_F(InterceptorTest, DrainsARescuedPodWhoseTurnTheCacheDoesNotShowYet) {
  stored_.mutable_metadata()->set_namespace_("plain");
  pods_.Put("plain/web", stored_);
  (*stored_.mutable_metadata()->mutable_annotations())[podstate::kRescuing] = Uid(stored_);
  Evict("agent", kube::ParseJson(R"({"object": {"metadata": {"annotations":
                                       {"spillway.dev/drain": "rescue"}}}})"));
  EXPECT_THAT(events_.Reasons(), ElementsAre("DrainStarted"));
}

TEST_F(InterceptorTest, DrainsAPodThatTheCacheLacks) {
  EXPECT_THAT(Evict().json_patch, HasSubstr("dryRun"));
}

}  // namespace
}  // namespace spillway::drain
