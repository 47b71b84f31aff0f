// The agent's shell around NodeCollector: its thread, its inputs, and the answers that it writes.
#include "agent/module/node_half.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <nlohmann/json.hpp>

#include "agent/cri/client.h"
#include "agent/ipgc/facts_of.h"
#include "agent/ipgc/gc_service.h"
#include "agent/ipgc/host_local_store.h"
#include "agent/ipgc/node_collector.h"
#include "agent/ipgc/pod_cgroups.h"
#include "agent/module/node_cluster.h"
#include "sdk/loop.h"

namespace spillway::ipgc {
namespace {

constexpr char kCgroupMount[] = "/sys/fs/cgroup";
constexpr absl::Duration kRetry = absl::Seconds(1);
constexpr absl::Duration kIdle = absl::Hours(1);

class NodeHalf final : public module::Half {
 public:
  explicit NodeHalf(const module::NodeContext& context)
      : node_name_(context.node_name),
        cluster_(*context.cluster),
        reporter_(*context.metrics, *cluster_.events, [this](const PoolId&) { return NodeRef(); }),
        service_(NewGcService([this](const GcRequest& request) { return Handle(request); })) {
    const auto wake = [this](const auto&, const auto&) { loop_.Wake(); };
    subscriptions_ = {cluster_.pods->Subscribe(wake), cluster_.spillway_node->Subscribe(wake)};
  }

  void ApplyConfig(const config::Snapshot& config) override {
    absl::MutexLock lock(&mutex_);
    orders_.config = config;
    ++orders_.scans;
    loop_.Wake();
  }

  absl::Status Start() override {
    loop_.Start("ipgc", [this] { return Step(); });
    return absl::OkStatus();
  }

  void Stop() override { loop_.Stop(); }

  std::vector<module::Note> Status() const override {
    absl::MutexLock lock(&mutex_);
    std::vector<PoolSummary> summaries;
    for (const PoolReport& pool : shown_.pools) summaries.push_back(pool.summary);
    return NotesOn(summaries, shown_.problems);
  }

  std::vector<module::Note> Explain(const Pod& pod) const override {
    absl::MutexLock lock(&mutex_);
    for (const Trace& trace : shown_.traces) {
      if (trace.uid != Uid(pod)) continue;
      return {{absl::StrCat(Name(trace.reason), "; its addresses stay until its sandbox is gone")}};
    }
    return {};
  }

  std::vector<grpc::Service*> Services() override { return {service_.get()}; }

 private:
  // What other threads want of the loop.
  struct Orders {
    config::Snapshot config;
    int64_t scans = 0;  // how many have been asked for
    int dry_runs = 0;   // how many are being waited for
    std::vector<std::string> lifts;
  };

  kube::ObjectRef NodeRef() const {
    const auto node = cluster_.node->Get(node_name_);
    return {"v1", "Node", "", node_name_, node != nullptr ? node->metadata().uid() : ""};
  }

  absl::Duration Step() {
    Orders orders;
    {
      absl::MutexLock lock(&mutex_);
      orders = orders_;
      orders_.lifts.clear();
    }
    Config config = orders.config.Get<Config>();
    config.dry_run |= orders.dry_runs > 0 || orders.config.Get<module::ConfigInDoubt>().value;
    const auto spillway_node = cluster_.spillway_node->Get(node_name_);
    const std::vector<Question> questions =
        spillway_node != nullptr ? ReadQuestions(*spillway_node) : std::vector<Question>{};

    absl::Duration delay = kIdle;
    problems_.clear();
    if (!config.enabled || (!config.names_something() && questions.empty())) {
      collector_.reset();
      runtime_.reset();
    } else if (cluster_.pods->synced()) {
      delay = Collect(orders, config, questions) - absl::Now();
    } else {
      problems_.push_back("waiting for the list of this node's pods");
      delay = kRetry;
    }
    if (spillway_node != nullptr && !WriteAnswers(*spillway_node)) delay = std::min(delay, kRetry);
    Show(orders.scans);
    return delay;
  }

  absl::Time Collect(const Orders& orders, const Config& config,
                     const std::vector<Question>& questions) {
    const auto& cri = orders.config.Get<cri::Config>();
    if (runtime_ == nullptr || cri != cri_ || config.host_local != host_local_) {
      // What another runtime said, or of other files, proves nothing now.
      runtime_ = cri::Connect(cri_ = cri);
      store_ = NewHostLocalStore(host_local_ = config.host_local);
      collector_.emplace(reporter_, absl::Now, [this](const auto& uid) { return HasCgroup(uid); });
      passes_at_request_ = passes_shown_ = dropped_shown_ = 0;
    }
    for (const std::string& network : orders.lifts) collector_->LiftBrake(network);
    if (std::exchange(scans_taken_, orders.scans) != orders.scans) {
      collector_->RequestPass();
      passes_at_request_ = collector_->passes();
    }
    std::vector<PodRef> pods;
    for (const PodPtr& pod : cluster_.pods->List()) {
      pods.push_back(std::make_shared<PodFacts>(FactsOf(*pod)));
    }

    cgroups_.reset();
    const absl::Time began = SteadyNow();
    const absl::Time next = collector_->Step({config, *runtime_, *store_, pods, questions});
    if (collector_->passes() != passes_shown_) reporter_.Scanned(SteadyNow() - began);
    const TraceTable& traces = collector_->traces();
    reporter_.Traced(traces.traces().size(),
                     traces.dropped() - std::exchange(dropped_shown_, traces.dropped()));
    problems_ = collector_->runtime_problems();
    if (!cgroup_problem_.empty()) problems_.push_back(cgroup_problem_);
    return next;
  }

  bool HasCgroup(const std::string& uid) {
    if (!cgroups_.has_value()) cgroups_ = ListPodCgroups(kCgroupMount);
    cgroup_problem_ = std::string(cgroups_->status().message());
    return !cgroups_->ok() || (*cgroups_)->contains(uid);
  }

  // False if it should be tried again.
  bool WriteAnswers(const kube::Json& spillway_node) {
    const std::vector<Answer> answers = collector_ ? collector_->answers() : std::vector<Answer>{};
    if (answers == ReadAnswers(spillway_node)) return true;
    const kube::Response response =
        cluster_.client->Patch(kube::kSpillwayNodes.Path("", node_name_, "status"),
                               kube::kMergePatch, AnswersPatch(answers));
    if (response.ok()) return true;
    reporter_.Failed(Cause::kApi);
    problems_.push_back(absl::StrCat("cannot answer in SpillwayNode ", node_name_, ": ",
                                     response.status().message()));
    return false;
  }

  void Show(int64_t scans) {
    absl::MutexLock lock(&mutex_);
    shown_.problems = problems_;
    shown_.traces.clear();
    if (!collector_.has_value()) {
      shown_.pools.clear();
      return;
    }
    for (const auto& [uid, trace] : collector_->traces().traces()) shown_.traces.push_back(trace);
    if (std::exchange(passes_shown_, collector_->passes()) != collector_->passes()) {
      shown_.pools = collector_->Report();
    }
    if (collector_->passes() > passes_at_request_ && collector_->settled()) scans_done_ = scans;
  }

  absl::StatusOr<GcResult> Handle(const GcRequest& request) {
    absl::MutexLock lock(&mutex_);
    const Config config = orders_.config.Get<Config>();
    if (!config.enabled || !config.names_something()) return NothingToCollect(config);
    if (!request.lift_brake.empty()) {
      if (absl::c_none_of(shown_.pools, [&](const PoolReport& pool) {
            return pool.summary.braked && pool.summary.id.pool == request.lift_brake;
          })) {
        return NotBraked(request.lift_brake);
      }
      orders_.lifts.push_back(request.lift_brake);
    }
    const bool finished = !request.scan || AwaitScan(request, SteadyNow() + ScanPatience(config));
    GcResult result = shown_;
    result.dry_run = config.dry_run || request.dry_run;
    result.released = reporter_.RecentReleases();
    if (!finished) result.problems.emplace_back("the scan has not finished");
    return result;
  }

  bool AwaitScan(const GcRequest& request, absl::Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t scan = ++orders_.scans;
    orders_.dry_runs += request.dry_run;
    loop_.Wake();
    const auto done = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return scans_done_ >= scan; };
    while (!done() && SteadyNow() < deadline && !request.cancelled()) {
      mutex_.AwaitWithTimeout(absl::Condition(&done), absl::Milliseconds(100));
    }
    orders_.dry_runs -= request.dry_run;
    return done();
  }

  const std::string node_name_;
  const module::NodeCluster cluster_;
  Reporter reporter_;
  const std::shared_ptr<grpc::Service> service_;

  mutable absl::Mutex mutex_;
  Orders orders_ ABSL_GUARDED_BY(mutex_);
  GcResult shown_ ABSL_GUARDED_BY(mutex_);
  int64_t scans_done_ ABSL_GUARDED_BY(mutex_) = 0;

  // The loop's own.
  cri::Config cri_;
  HostLocalConfig host_local_;
  std::unique_ptr<cri::Runtime> runtime_;
  std::unique_ptr<Store> store_;
  std::optional<NodeCollector> collector_;
  std::optional<absl::StatusOr<std::set<std::string>>> cgroups_;  // read at most once a step
  std::string cgroup_problem_;
  std::vector<std::string> problems_;
  int64_t scans_taken_ = 0;
  int64_t passes_at_request_ = 0;
  int64_t passes_shown_ = 0;
  int64_t dropped_shown_ = 0;

  Loop loop_;
  std::vector<kube::Subscription> subscriptions_;
};

const module::NodeHalfRegistration kRegistration(
    "ipgc", [](const module::NodeContext& context) -> std::unique_ptr<module::Half> {
      if (context.cluster == nullptr) return nullptr;
      return std::make_unique<NodeHalf>(context);
    });

}  // namespace
}  // namespace spillway::ipgc
