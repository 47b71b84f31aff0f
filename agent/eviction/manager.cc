#include "agent/eviction/manager.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "sdk/status_macros.h"

namespace spillway::eviction {

Manager::Manager(Options options)
    : options_(std::move(options)),
      journal_(options_.node_name, options_.state_dir, *options_.metrics, *options_.cluster),
      overview_(std::make_shared<Overview>(Overview{.time = SteadyNow()})),
      lanes_(options_.open_source, options_.killer, *options_.metrics, doorbell_) {
  options_.pods->Subscribe([this] { census_loop_.Wake(); });
}

absl::Status Manager::Start() {
  SPILLWAY_ASSIGN_OR_RETURN(census_source_, options_.open_source());
  census_taker_.emplace(*census_source_, options_.naming, options_.self_uid);
  registrar_.emplace([this] { doorbell_.Ring(); });
  // With no kubelet a kill is the whole eviction, and nothing can be owed.
  if (options_.naming == CgroupNaming::kKubelet) journal_.RecallKills();
  census_loop_.Start("census", [this] { return TakeCensus(); });
  taint_loop_.Start("taints", [this] { return WriteTaints(); });
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "arbiter");
    while (!stop.stop_requested()) {
      Step();
      doorbell_.Wait(absl::Seconds(1));
    }
    // A pod that was killed a moment ago still gets its record and its Eviction.
    lanes_.StopAll();
    Actions actions;
    arbiter_.Consider(lanes_.Collect(), SteadyNow(), actions);
    Send(actions.removals);
    journal_.OnActions(actions, SteadyNow());
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    for (const std::future<void>& request : requests_) request.wait_until(deadline);
  });
  return absl::OkStatus();
}

void Manager::Stop() {
  thread_.request_stop();
  doorbell_.Ring();
  if (thread_.joinable()) thread_.join();
  options_.cluster->Interrupt();
  requests_.clear();
  census_loop_.Stop();
  taint_loop_.Stop();
  registrar_.reset();
}

void Manager::ApplyConfig(const EvictionConfig& config, const std::string& hash) {
  absl::MutexLock lock(&mutex_);
  latest_config_ = config;
  inbox_.config = {config, hash};
  census_loop_.Wake();
  doorbell_.Ring();
}

std::shared_ptr<const Overview> Manager::overview() const {
  absl::MutexLock lock(&mutex_);
  return overview_;
}

absl::Duration Manager::TakeCensus() {
  absl::ReleasableMutexLock reading(&mutex_);
  const EvictionConfig config = latest_config_;
  reading.Release();

  // Asked first, so that a list which is called complete is.
  const bool synced = options_.pods->Synced();
  Census census = census_taker_->Take(options_.pods->List(), synced, config, SteadyNow());
  const auto& pods = census.roster->pods;
  NodeFacts facts = options_.cluster->Facts(
      absl::c_any_of(pods, [](const sdk::KnownPod& known) { return IsReclaimed(*known.pod); }));
  // A new pod's cgroup and cpuset appear with no word from the API server, and it may leak at once.
  const bool starting = !synced || absl::c_any_of(pods, [](const sdk::KnownPod& known) {
    return known.cgroup.empty() && known.active;
  });

  absl::MutexLock lock(&mutex_);
  inbox_.census = std::move(census);
  inbox_.facts = std::move(facts);
  doorbell_.Ring();
  if (starting) return absl::Milliseconds(200);
  return options_.naming == CgroupNaming::kKubelet ? absl::Seconds(2) : absl::Milliseconds(500);
}

absl::Duration Manager::WriteTaints() {
  absl::ReleasableMutexLock reading(&mutex_);
  const std::set<Taint> taints = taints_;
  taint_prefixes_.insert(latest_config_.taint_prefix);
  reading.Release();

  const absl::Status status = options_.cluster->SetTaints(taint_prefixes_, taints);
  // A conflict only means that our copy of the Node was a moment old.
  if (absl::IsAborted(status)) return absl::Milliseconds(200);
  absl::MutexLock lock(&mutex_);
  taint_problem_ = status.ok() ? "" : absl::StrCat("cannot update taints: ", status.message());
  return absl::Seconds(5);
}

// Returns whether the lanes' input has changed.
bool Manager::Absorb(Inbox inbox, absl::Time now, Actions& actions) {
  bool changed = false;
  if (inbox.config) {
    changed = true;
    config_ = std::move(inbox.config->first);
    arbiter_.Configure(config_);
    registrar_->SetFolders(config_.plugin_dirs);
    journal_.OnConfig(std::move(inbox.config->second), config_.dry_run);
  }
  if (inbox.facts) {
    NodeFacts& facts = *inbox.facts;
    changed |= facts != NodeFacts{view_.custom_supply, view_.allocatable, view_.growers_only};
    view_.custom_supply = std::move(facts.custom_supply);
    view_.allocatable = std::move(facts.allocatable);
    view_.growers_only = facts.breaker_open;
    arbiter_.SetBreaker(facts.breaker_open);
  }
  if (inbox.census) {
    for (const std::string& problem : inbox.census->problems) {
      if (!absl::c_linear_search(census_.problems, problem)) journal_.Say(true, problem);
    }
    census_ = *std::move(inbox.census);
    changed |= std::exchange(view_.roster, census_.roster) != census_.roster;
    journal_.OnCensus(census_);
  }
  for (const auto& [id, reply] : inbox.replies) arbiter_.OnReply(id, reply, now, actions);
  return changed;
}

void Manager::Step() {
  absl::ReleasableMutexLock lock(&mutex_);
  Inbox inbox = std::exchange(inbox_, {});
  lock.Release();

  const absl::Time now = SteadyNow();
  const bool wake_all =
      inbox.config || (inbox.census && inbox.census->roster->synced && !view_.roster->synced);
  Actions actions;
  bool changed = Absorb(std::move(inbox), now, actions);
  if (census_.roster->synced) {
    for (const pb::Decision& kill : journal_.TakeKills()) {
      const auto pod = census_.listed.find(kill.pod().uid());
      if (pod != census_.listed.end()) arbiter_.Inherit(pod->second, kill.plugin(), kill.reason());
    }
  }
  arbiter_.Observe(census_, now, actions);
  const std::vector<Proposal> proposals = lanes_.Collect();
  arbiter_.Consider(proposals, now, actions);
  Send(actions.removals);

  for (const Proposal& proposal : proposals) {
    for (const sdk::Condition& condition : proposal.output.answer.conditions) {
      conditions_.See(proposal.plugin, condition, now, config_.IsDryRun(proposal.plugin));
    }
    if (!proposal.output.report) continue;
    report_ = proposal.output.report;
    reporter_ = proposal.plugin;
    journal_.OnReport(*report_, now);
  }
  for (const Ruling& ruling : actions.rulings) {
    if (!ruling.dry_run) lanes_.CountEviction(ruling.charge.plugin);
  }

  changed |= std::exchange(view_.flights, arbiter_.Flights()) != view_.flights;
  changed |= std::exchange(view_.withheld, arbiter_.Withheld(now)) != view_.withheld;
  if (changed) lanes_.Invalidate();
  lanes_.Reconcile(config_, registrar_->Entries(), view_, arbiter_, now);
  if (wake_all) lanes_.WakeAll();
  for (const std::string& plugin : actions.wake) lanes_.Wake(plugin);

  journal_.OnActions(actions, now);
  Publish(now);
}

void Manager::Send(const std::vector<Removal>& removals) {
  for (const Removal& removal : removals) {
    requests_.push_back(std::async(std::launch::async, [this, removal] {
      options_.cluster->Remove(removal, [&](Reply reply) {
        absl::MutexLock lock(&mutex_);
        inbox_.replies.emplace_back(removal.id, std::move(reply));
        doorbell_.Ring();
      });
    }));
  }
  requests_.remove_if([](const std::future<void>& request) {
    return request.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
}

void Manager::Publish(absl::Time now) {
  conditions_.Expire(config_, now);
  if (!absl::c_linear_search(config_.EnabledBuiltins(), reporter_)) report_ = nullptr;
  auto overview = std::make_shared<Overview>(Overview{.report = report_,
                                                      .plugins = lanes_.plugins(),
                                                      .conditions = conditions_.Conditions(),
                                                      .flights = view_.flights,
                                                      .problems = census_.problems,
                                                      .dry_run = config_.dry_run,
                                                      .breaker_open = view_.growers_only,
                                                      .guard_priority = lanes_.GuardPriority(),
                                                      .guard_stuck = lanes_.AnyStuck(now),
                                                      .time = now});
  std::set<Taint> taints = view_.growers_only ? std::set<Taint>() : conditions_.Taints(config_);
  if (!taints.empty()) {
    overview->tainted = absl::StrCat(
        "the node is tainted ", absl::StrJoin(taints, ", ", absl::PairFormatter(":")), ", until ",
        FormatRoughly(config_.condition_transition), " after the cause has ended");
  }
  if (overview->tainted != this->overview()->tainted) {
    journal_.Say(false, taints.empty() ? "the node's taints are lifted" : overview->tainted);
  }
  const std::string history_problem = journal_.problem();

  absl::MutexLock lock(&mutex_);
  for (const std::string& problem : {arbiter_.forbidden(), taint_problem_, history_problem}) {
    if (!problem.empty()) overview->problems.push_back(problem);
  }
  overview_ = std::move(overview);
  if (std::exchange(taints_, taints) != taints) taint_loop_.Wake();
}

}  // namespace spillway::eviction
