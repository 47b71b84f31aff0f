#include "test/agent/rollingset/world.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include "agent/kube/codec.h"
#include "agent/podstate/drain_state.h"
#include "agent/podstate/gates.h"
#include "agent/rollingset/keys.h"
#include "agent/rollingset/manifest.h"

namespace spillway::rollingset {
namespace {

using kube::Json;
using Kind = Action::Kind;

bool SetCondition(Pod& pod, const std::string& type, bool value, absl::Time now) {
  auto& conditions = *pod.mutable_status()->mutable_conditions();
  const auto found = absl::c_find_if(conditions, [&](const auto& c) { return c.type() == type; });
  corev1::PodCondition& condition = found == conditions.end() ? *conditions.Add() : *found;
  if (condition.status() == (value ? "True" : "False")) return false;
  condition.set_type(type);
  condition.set_status(value ? "True" : "False");
  condition.mutable_lasttransitiontime()->set_seconds(absl::ToUnixSeconds(now));
  return true;
}

auto& Annotations(Pod& pod) { return *pod.mutable_metadata()->mutable_annotations(); }
auto& Labels(Pod& pod) { return *pod.mutable_metadata()->mutable_labels(); }

void EndDrain(Pod& pod) {
  for (const char* key : {podstate::kDrainRecord, podstate::kDeleteAt, podstate::kDrainVerdict})
    Annotations(pod).erase(key);
}

}  // namespace

Json SetJson(int replicas, const std::string& image) {
  Json json = Json::parse(R"({
    "metadata": {"name": "web", "namespace": "shop", "uid": "set", "generation": 1, "resourceVersion": "1"},
    "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {
      "metadata": {"labels": {"app": "web"}},
      "spec": {"containers": [{"name": "web", "resources": {"limits": {"memory": "64Mi"}}}]}}}})");
  json["spec"]["replicas"] = replicas;
  json["spec"]["template"]["spec"]["containers"][0]["image"] = image;
  return json;
}

World::World(Json set, unsigned seed) : json_(std::move(set)), random_(seed) {
  config_.hold_image = "spillway";
  Edit(Json::object());
}

void World::Edit(const Json& patch) {
  json_["spec"].merge_patch(patch);
  json_["metadata"]["generation"] = set_.generation + 1;
  json_["status"] = ToJson(set_.status);
  set_ = ParseSet(json_);
  EXPECT_EQ(set_.invalid, "");
  templates_[set_.revision] = set_.pod_template;
}

void World::SetImage(const std::string& image) {
  json_["spec"]["template"]["spec"]["containers"][0]["image"] = image;
  Edit(Json::object());
}

std::vector<Member> World::Pods() const {
  std::vector<Member> pods;
  for (const auto& [name, slot] : pods_) pods.push_back(slot.digest);
  return pods;
}

int World::Count(const std::string& image) const {
  return static_cast<int>(absl::c_count_if(pods_, [&](const auto& entry) {
    return entry.second.pod->spec().containers(0).image() == image;
  }));
}

std::set<std::string> World::Names() const {
  std::set<std::string> names;
  for (const auto& [name, slot] : pods_) names.insert(name);
  return names;
}

int World::Available() const {
  return static_cast<int>(absl::c_count_if(pods_, [&](const auto& entry) {
    const Member& pod = entry.second.digest;
    return !pod.releasing && pod.Available(set_.spec.min_ready, now_);
  }));
}

int World::Active() const {
  return static_cast<int>(absl::c_count_if(pods_, [](const auto& entry) {
    return !entry.second.digest.releasing && entry.second.digest.mode == Mode::kActive;
  }));
}

void World::ResetExtremes() {
  most_pods = static_cast<int>(pods_.size());
  least_available = Available();
}

void World::Tell(const PodPtr& pod, bool gone) {
  watch_.push_back({now_ + absl::Seconds(random_() % (faults.max_lag + 1)), pod, gone});
}

void World::Store(Pod pod) {
  pod.mutable_metadata()->set_resourceversion(absl::StrCat(++version_));
  Slot& slot = pods_[pod.metadata().name()];
  slot.pod = std::make_shared<const Pod>(std::move(pod));
  slot.digest = Digest(slot.pod);
  Tell(slot.pod, false);
  most_pods = std::max(most_pods, static_cast<int>(pods_.size()));
  least_available = std::min(least_available, Available());
}

PodPtr World::Execute(const Action& action, const std::string& name) {
  Pod pod;
  if (action.kind == Kind::kCreate) {
    kube::DecodeJson(PodManifest(set_, *templates_.at(action.revision), action, name, config_),
                     pod);
    pod.mutable_metadata()->set_uid(name);
  } else if (!pods_.contains(name) || pods_[name].pod->metadata().resourceversion() !=
                                          action.pod->pod->metadata().resourceversion()) {
    return nullptr;
  } else if (pod = *pods_[name].pod; action.kind == Kind::kDelete) {
    pod.mutable_metadata()->mutable_deletiontimestamp()->set_seconds(absl::ToUnixSeconds(now_));
    pods_[name].ends_at = std::min(pods_[name].ends_at, now_ + absl::Seconds(shutdown_seconds));
  } else if (action.kind == Kind::kPromote) {
    Labels(pod)[kModeLabel] = "active";
  } else {
    Annotations(pod).erase(podstate::kUpdateOrder);
    if (action.kind != Kind::kGrant) Annotations(pod).erase(kUpdateState);
    if (action.kind != Kind::kWithdraw)
      Annotations(pod)[podstate::kUpdateOrder] = Encode(OrderFor(action));
  }
  Store(std::move(pod));
  return pods_[name].pod;
}

void World::CheckedExecute(const Action& action, const std::string& name, PodPtr& result) {
  const int available = Available();
  const int active = Active();
  result = Execute(action, name);
  if (Available() < available && !set_.spec.all_at_once) {
    EXPECT_GE(Available(), set_.spec.Floor()) << "action " << static_cast<int>(action.kind);
  }
  if (Active() > active) EXPECT_LE(Active(), set_.spec.replicas + set_.spec.Surge());
}

void World::Send(const Action& action) {
  if (action.kind != Kind::kCreate && !action.pod->pod) return;
  const std::string name = action.pod ? action.pod->name : absl::StrCat("web-", random_());
  const bool lost = Chance(faults.failed_writes);
  PodPtr result;
  ++writes;
  if (!lost || Chance(50)) CheckedExecute(action, name, result);
  if (lost || (result && action.kind == Kind::kDelete)) {
    roster_.Assume(action, name, now_);
  } else if (result) {
    roster_.Wrote(result, now_);
  }
}

void World::Lead() {
  if (Chance(faults.leader_restarts)) roster_ = {};
  for (; !watch_.empty() && watch_.front().due <= now_; watch_.pop_front()) {
    const News& news = watch_.front();
    news.gone ? roster_.Gone(*news.pod, now_) : roster_.Saw(news.pod, now_);
  }
  if (roster_.WaitingSince() + config_.expectation_timeout <= now_) {
    std::vector<PodPtr> pods;
    for (const auto& [name, slot] : pods_) pods.push_back(slot.pod);
    roster_.Listed(pods, now_ + absl::Milliseconds(1), now_);
  }
  const std::vector<MemberPtr> snapshot = roster_.Snapshot();
  const Plan plan = MakePlan(set_, templates_, View(snapshot), config_, now_);
  for (const Action& action : plan.actions) {
    Send(action);
    // A leader may die between any two writes.
    if (Chance(faults.leader_restarts)) {
      roster_ = {};
      return;
    }
  }
  const Status status = CalculateStatus(set_, View(snapshot), plan, {}, now_).status;
  writes += !(status == set_.status);
  set_.status = status;
}

void World::RunAgent(Pod pod) {
  Step step = NextStep(pod, 0, config_, drain, now_);
  corev1::Container& container = *pod.mutable_spec()->mutable_containers(0);
  const std::string image = step.order.images["web"];
  switch (step.kind) {
    case Step::Kind::kWait:
    case Step::Kind::kCount:
      return;
    case Step::Kind::kOpenGate:
    case Step::Kind::kCloseGate:
      SetCondition(pod, podstate::kInPlaceGate, step.kind == Step::Kind::kOpenGate, now_);
      return Store(std::move(pod));
    case Step::Kind::kEndDrain:
      EndDrain(pod);
      return Store(std::move(pod));
    case Step::Kind::kPrepare:
      step.state.pulled = image != "missing" && image != "private";
      step.state.phase = step.state.pulled ? Phase::kPulled : Phase::kUnpulled;
      if (refuse_resizes && !step.order.resources.empty()) step.state.phase = Phase::kFailed;
      break;
    case Step::Kind::kStartDrain: {
      const podstate::DrainRecord record = {Uid(pod), now_, podstate::Cause::kUpdate};
      Annotations(pod)[podstate::kDrainRecord] = podstate::Encode(record);
      Annotations(pod)[podstate::kDrainVerdict] = podstate::Encode({.clear_at = now_}, record);
      break;
    }
    case Step::Kind::kApply:
      EXPECT_TRUE(step.order.restarts.empty() || !IsConditionTrue(pod, podstate::kInPlaceGate));
      EndDrain(pod);
      Labels(pod)[kRevisionLabel] = step.order.revision;
      if (!image.empty()) container.set_image(image);
      break;
    case Step::Kind::kResize:
      for (const auto& [name, amount] : step.order.resources["web"].limits)
        (*container.mutable_resources()->mutable_limits())[name].set_string(amount);
      break;
    case Step::Kind::kRecord:
      break;
  }
  Annotations(pod)[kUpdateState] = Encode(step.state);
  Store(std::move(pod));
}

void World::RunKubelet(Pod pod) {
  const Mode mode = ModeOf(pod);
  if (mode == Mode::kCold || IsTerminating(pod)) return;
  if (pod.spec().nodename().empty()) {
    pod.mutable_spec()->set_nodename("node");
    pod.mutable_status()->add_containerstatuses()->set_name("web");
    return Store(std::move(pod));
  }
  if (mode == Mode::kWarm) return;
  const corev1::Container& wanted = pod.spec().containers(0);
  corev1::ContainerStatus& actual = *pod.mutable_status()->mutable_containerstatuses(0);
  const std::string before = actual.SerializeAsString();
  if (actual.image() != wanted.image() && actual.state().has_running()) {
    actual.clear_state();
    ++restarts;
  } else if (wanted.image() != "missing" && !actual.state().has_running() &&
             (wanted.image() != "crash" || actual.image() != "crash")) {
    actual.set_image(wanted.image());
    actual.set_containerid(absl::StrCat("container-", version_));
    if (wanted.image() != "crash") actual.mutable_state()->mutable_running();
    pod.mutable_status()->set_phase("Running");
  }
  *actual.mutable_resources()->mutable_limits() = wanted.resources().limits();
  *actual.mutable_resources()->mutable_requests() = wanted.resources().limits();
  const bool ready = actual.state().has_running() && IsConditionTrue(pod, podstate::kInPlaceGate);
  if (SetCondition(pod, "Ready", ready, now_) || actual.SerializeAsString() != before)
    Store(std::move(pod));
}

void World::Run(int seconds) {
  for (int i = 0; i < seconds && !testing::Test::HasFailure(); ++i) {
    now_ += absl::Seconds(1);
    Lead();
    for (const std::string& name : Names()) {
      if (now_ >= pods_[name].ends_at) {
        Tell(pods_[name].pod, true);
        pods_.erase(name);
        continue;
      }
      const Member& known = pods_[name].digest;
      if (known.ready && !known.update && !FindAnnotation(*known.pod, podstate::kDrainRecord))
        continue;
      if (!Chance(faults.agent_pauses)) RunAgent(*pods_[name].pod);
      RunKubelet(*pods_[name].pod);
    }
  }
}

bool World::Converge(int seconds) {
  for (int i = 0; i < seconds && !testing::Test::HasFailure(); ++i) {
    Run(1);
    if (status().progressing.reason == kComplete &&
        status().observed_generation == set_.generation && watch_.empty() &&
        status().counts.releasing == 0 && Available() == set_.spec.replicas) {
      return true;
    }
  }
  return false;
}

}  // namespace spillway::rollingset
