#include "test/agent/eviction/simulation.h"

#include <absl/strings/match.h>

#include "agent/config/loader.h"
#include "agent/eviction/plugins/lanes.h"
#include "sdk/vetting.h"

namespace spillway::eviction {

EvictionConfig ConfigOf(const std::string& yaml) {
  return config::Parse("eviction: " + yaml).value().Get<EvictionConfig>();
}

void Simulation::Run(absl::Duration duration, const std::function<void()>& each_step,
                     absl::Duration step) {
  for (const absl::Time end = now + duration; now < end; now += step) {
    each_step();
    machine.Write();
    Step();
  }
}

void Simulation::RestartAgent(bool forget) {
  if (forget) learned_.clear();
  plugin_.reset();
  arbiter_ = {};
  asker_ = {};
  last_round_ = absl::InfinitePast();
}

void Simulation::EndEviction(const std::string& name) {
  machine[name].terminating_grace.reset();
  Actions actions;
  for (const Removal& removal : requests) {
    if (removal.pod->metadata().name() == name)
      arbiter_.OnReply(removal.id, {Reply::Kind::kEnded}, now, actions);
  }
}

bool Simulation::HasNotice(const std::string& reason, const std::string& text) const {
  return std::any_of(notices.begin(), notices.end(), [&](const Notice& notice) {
    return notice.reason == reason && absl::StrContains(notice.message, text);
  });
}

void Simulation::Round(Actions& actions) {
  woken_ = false;
  last_round_ = now;
  const sdk::Offer offer = sdk::MakeOffer(view, /*builtin=*/true);
  LaneOutput output;
  sdk::AskForEvictions(*plugin_, offer, output.answer);
  for (const sdk::Victim& victim : output.answer.victims) {
    if (victim.urgency != sdk::Urgency::kEmergency || config.dry_run) continue;
    output.kills[Uid(*victim.pod)] = {absl::OkStatus(), now};
    view.flights[Uid(*victim.pod)] = {.stage = sdk::Flight::Stage::kKilled};
    killed.push_back(victim.pod->metadata().name());
    if (victims_exit) machine[killed.back()].anon = {};
  }
  asker_.Ask(*plugin_, offer, now, output.answer);
  for (const auto& condition : output.answer.conditions)
    conditions_.See(plugin_name, condition, now);
  conditions_.EndOthers(plugin_name, output.answer.conditions, now);
  if (const auto made = plugin_->MakeReport(!output.answer.victims.empty())) {
    output.report = std::make_shared<sdk::Report>(report = *made);
    if (!report.warning.empty()) warnings.insert(report.warning);
  }
  arbiter_.Consider({{plugin_name, true, output}}, now, actions);
}

void Simulation::Step() {
  if (!plugin_) {
    source_ = machine.Open();
    taker_.emplace(*source_, CgroupNaming::kKubelet, "uid-agent");
    plugin_ = sdk::RegisteredBuiltins().at(plugin_name).create(*this);
    if (!learned_.empty()) ASSERT_OK(plugin_->Recall(learned_));
  }
  Actions actions;
  arbiter_.Configure(config);
  const Census census = taker_->Take(machine.Pods(), true, config, now);
  arbiter_.Observe(census, now, actions);
  view.roster = census.roster;
  view.flights = arbiter_.Flights();
  view.flights.insert(other_flights.begin(), other_flights.end());
  view.withheld = arbiter_.Withheld(now);
  view = ViewFor(plugin_name, view, config);
  plugin_->Poll();
  if (woken_ || now - last_round_ >= config.period) Round(actions);
  learned_ = plugin_->Learned(/*last=*/false).value_or(learned_);

  for (const Removal& removal : std::vector(actions.removals)) {
    requests.push_back(removal);
    const Reply reply = api(removal);
    arbiter_.OnReply(removal.id, reply, now, actions);
    if (reply.kind != Reply::Kind::kEvicted) continue;
    evicted.push_back(removal.pod->metadata().name());
    machine[evicted.back()].terminating_grace = absl::ToInt64Seconds(removal.grace);
    if (victims_leave) machine.Remove(evicted.back());
  }
  woken_ |= !actions.wake.empty();
  rulings.insert(rulings.end(), actions.rulings.begin(), actions.rulings.end());
  notices.insert(notices.end(), actions.notices.begin(), actions.notices.end());
  conditions_.Expire(config, now);
  taints = conditions_.Taints(config);
  taints_ever.insert(taints.begin(), taints.end());
}

}  // namespace spillway::eviction
