#include "test/agent/ipgc/world/simulation.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <array>
#include <optional>
#include <random>

#include "agent/ipgc/node_collector.h"
#include "agent/ipgc/pool_collector.h"
#include "test/agent/ipgc/world/fakes.h"

namespace spillway::ipgc {
namespace {

constexpr int kSteps = 70;
constexpr int kAddresses = 4;  // few, so that a freed one is soon given out again
constexpr char kSet[] = "default/db";
constexpr std::array<const char*, 3> kPodNames = {"default/web", "default/db-0", "default/db-1"};

// What kubelet and the runtime have done for one pod. It has an address from each allocator.
struct Work {
  enum Stage { kCgroup, kReserved, kReady, kStopped, kTornDown };

  bool UsesAddresses() const { return stage >= kReserved && stage <= kStopped; }

  std::string pod;
  Stage stage = kCgroup;
  Address shared;
  Address local;
  absl::Time reserved;
};

struct Node {
  std::string name;
  bool powered = true;
  absl::Time deleted = absl::InfiniteFuture();  // its Node object, while it runs on
  std::map<std::string, Work> work;             // by pod UID
  FakeRuntime runtime;
  bool lied = false;
  FakeStore files;
  std::optional<NodeCollector> agent;
  std::vector<PodRef> agent_pods;
  // The SpillwayNode.
  std::vector<Question> questions;
  std::vector<Answer> answers;
};

class World {
 public:
  explicit World(const SimulationOptions& options) : options_(options), random_(options.seed) {
    config_.host_local.min_age = absl::Seconds(6);
    config_.deleted_node_after = absl::Seconds(12);
    config_.scan_interval = absl::Seconds(3);
    cluster_.before_call = [this] { return Interfere(); };
    cluster_.on_release = [this](const Reservation& record) {
      ++result_.records_released;
      for (const Node& node : nodes_) CheckUnused(node, &Work::shared, record, "freed");
    };
    cluster_.truth.sets[kSet] = {0, Pick(3)};
    for (Node& node : nodes_) Connect(node);
    RestartLeader();
  }

  SimulationResult Run() {
    for (int i = 0; i < 12; ++i) Act();  // a start with something to collect
    for (int i = 0; i < kSteps && result_.violation.empty(); ++i) Step();
    if (options_.settle) Settle();
    return result_;
  }

 private:
  int Pick(int n) { return static_cast<int>(random_() % n); }
  bool OneIn(int n) { return Pick(n) == 0; }
  Node& AnyNode() { return nodes_[Pick(nodes_.size())]; }
  void Violate(const std::string& what) {
    if (result_.violation.empty()) result_.violation = what;
  }

  void CheckUnused(const Node& node, Address Work::*which, const Reservation& record,
                   const char* deed) {
    for (const auto& [uid, work] : node.work) {
      if (work.UsesAddresses() && work.*which == record.address) {
        Violate(
            absl::StrCat(deed, " ", Describe(record), " while ", uid, " uses it on ", node.name));
      }
    }
  }

  void Connect(Node& node) {
    node.name = absl::StrCat("node", cluster_.all_nodes.size());
    cluster_.all_nodes.push_back(node.name);
    cluster_.truth.nodes[node.name] = NodeState::kPresent;
    node.runtime.before_call = node.files.before_call = [this] { return Interfere(); };
    node.runtime.lists_nothing = [this, &node] {
      return node.lied = !calm_ && (options_.runtime_lies_repeatedly || !node.lied) && OneIn(5);
    };
    node.files.on_release = [this, &node](const Reservation& file) {
      ++result_.files_released;
      CheckUnused(node, &Work::local, file, "freed");
    };
    RestartAgent(node);
  }

  absl::Status Interfere() {
    if (calm_) return absl::OkStatus();
    if (OneIn(3)) Act();
    return OneIn(25) ? absl::UnavailableError("injected") : absl::OkStatus();
  }

  void Step() {
    const int choice = Pick(100);
    if (choice < 24) return Act();
    if (choice < 42) return RunLeader();
    if (choice < 66) return RunAgent(AnyNode());
    if (choice < 96) return Wait(absl::Milliseconds(OneIn(20) ? 7000 : 400 + Pick(1200)));
    if (choice < 97) return RestartLeader();
    if (choice < 98) return RestartAgent(AnyNode());
    Disaster(AnyNode());
  }

  // ---- Spillway ----

  void RestartLeader() {
    leader_.reset();
    prover_.emplace(book_.emplace([this] { return ++last_id_; }));
    cluster_.SyncCaches();
    cluster_.last_nodes.clear();
    leader_.emplace(cluster_, "pool",
                    PoolCollector::Context{cluster_, *book_, *prover_, observer_,
                                           [this] { return now_; }, [] { return true; }});
  }

  void RunLeader() {
    if (Prompt()) cluster_.SyncPods();
    if (Prompt()) cluster_.cached_records = cluster_.records;
    if (Prompt()) cluster_.cache.endpoints = cluster_.truth.endpoints;
    if (Prompt()) cluster_.cache.sets = cluster_.truth.sets;
    if (Prompt()) cluster_.cache.nodes = cluster_.truth.nodes;
    for (Node& node : nodes_) {
      if (Prompt()) book_->Hear(node.name, node.answers, now_);
    }
    leader_->Collect(config_).IgnoreError();
    for (Node& node : nodes_) {
      if (Prompt()) node.questions = book_->QuestionsFor(node.name);
    }
  }

  // Whether a watch or a write gets through this time.
  bool Prompt() { return calm_ || !OneIn(4); }

  void SyncAgent(Node& node) {
    node.agent_pods.clear();
    for (const auto& [name, pod] : cluster_.truth.pods) {
      if (pod->node == node.name) node.agent_pods.push_back(pod);
    }
  }

  void RestartAgent(Node& node) {
    SyncAgent(node);
    node.agent.emplace(
        observer_, [this] { return now_; },
        [this, &node](const auto& uid) {
          return !options_.hide_cgroups && node.work.contains(uid);
        });
  }

  void RunAgent(Node& node) {
    if (!node.powered) return;
    if (Prompt()) SyncAgent(node);
    node.agent->Step({config_, node.runtime, node.files, node.agent_pods, node.questions});
    if (Prompt()) node.answers = node.agent->answers();
  }

  // ---- Users and controllers ----

  void Act() {
    const int choice = Pick(20);
    if (choice < 12) return RunKubelet(AnyNode());
    if (choice < 19) return TouchPod(kPodNames[Pick(kPodNames.size())]);
    cluster_.truth.sets[kSet].replicas = Pick(3);
  }

  void TouchPod(const std::string& name) {
    const auto found = cluster_.truth.pods.find(name);
    if (found == cluster_.truth.pods.end()) return CreatePod(name, AnyNode());
    const std::string uid = found->second->uid;
    const int choice = Pick(4);
    if (choice < 2) {
      cluster_.truth.pods.erase(found);  // by force: kubelet finds out later
      return;
    }
    const Ending ending = choice == 2 ? Ending::kTerminating : Ending::kSucceeded;
    EditPod(name, uid, [&](PodFacts& pod) { pod.end = {ending, now_, absl::Seconds(Pick(3))}; });
  }

  void CreatePod(const std::string& name, Node& node) {
    PodFacts pod{.uid = absl::StrCat("u", ++last_id_), .name = name, .node = node.name};
    if (name != kPodNames[0]) pod.controller = {std::string(kStatefulSet), "db"};
    cluster_.truth.pods[name] = std::make_shared<PodFacts>(pod);
    if (!node.powered) return;
    Work& work = node.work[pod.uid] = {.pod = name};
    if (!OneIn(3)) Reserve(node, pod.uid, work);
  }

  PodRef FindPod(const std::string& name, const std::string& uid) const {
    const auto found = cluster_.truth.pods.find(name);
    return found != cluster_.truth.pods.end() && found->second->uid == uid ? found->second
                                                                           : nullptr;
  }

  template <typename Edit>
  void EditPod(const std::string& name, const std::string& uid, const Edit& edit) {
    const PodRef pod = FindPod(name, uid);
    if (pod == nullptr) return;
    auto edited = std::make_shared<PodFacts>(*pod);
    edit(*edited);
    cluster_.truth.pods[name] = std::move(edited);
  }

  // ---- kubelet, the runtime and the allocators ----

  void RunKubelet(Node& node) {
    if (node.work.empty()) return;
    const std::string uid = std::next(node.work.begin(), Pick(node.work.size()))->first;
    Advance(node, uid);
  }

  void Advance(Node& node, const std::string& uid) {
    Work& work = node.work.at(uid);
    const PodRef pod = FindPod(work.pod, uid);
    const bool wanted = pod != nullptr && pod->live();
    const std::string id = "s" + uid;
    switch (work.stage) {
      case Work::kCgroup:
        wanted ? Reserve(node, uid, work) : void(node.work.erase(uid));
        break;
      case Work::kReserved:
        work.stage = Work::kReady;
        node.runtime.sandboxes[id] = {uid, true, {work.local.ToString()}};
        // Like a second interface, the shared address is sometimes reported nowhere.
        if (OneIn(2)) node.runtime.sandboxes[id].addresses.push_back(work.shared.ToString());
        break;
      case Work::kReady:
        if (wanted) {
          return EditPod(work.pod, uid, [&](PodFacts& running) {
            running.addresses = {work.shared};
            running.containers_ready = true;
          });
        }
        work.stage = Work::kStopped;
        node.runtime.sandboxes[id].ready = false;
        break;
      case Work::kStopped:
        work.stage = Work::kTornDown;
        node.runtime.sandboxes[id].addresses.clear();
        if (OneIn(4)) GiveBack(node, uid, work);  // most teardowns leak here
        break;
      case Work::kTornDown:
        node.runtime.sandboxes.erase(id);
        node.work.erase(uid);
        break;
    }
  }

  std::optional<Address> FreeAddress(const std::map<Address, Reservation>& records, int base) {
    const int first = Pick(kAddresses);
    for (int i = 0; i < kAddresses; ++i) {
      const Address address = Ip(base + (first + i) % kAddresses);
      if (!records.contains(address)) return address;
    }
    return std::nullopt;
  }

  // CNI ADD. A StatefulSet's pod gets its endpoint's address, whether or not that has a record.
  void Reserve(Node& node, const std::string& uid, Work& work) {
    const PodRef pod = FindPod(work.pod, uid);
    const auto endpoint = cluster_.truth.endpoints.find(work.pod);
    const bool inherits =
        !pod->controller.kind.empty() && endpoint != cluster_.truth.endpoints.end();
    // Handing over from a pod that still runs is the allocator's own fault, not under test.
    if (inherits && IsRunning(endpoint->second.pod_uid)) return;
    const std::optional<Address> shared =
        inherits ? endpoint->second.address : FreeAddress(cluster_.records, 1);
    const std::optional<Address> local = FreeAddress(node.files.records, 100);
    if (!shared.has_value() || !local.has_value()) return;

    const Reservation record{*shared, uid, work.pod};
    const Reservation file{*local, "s" + uid, "", now_};
    for (const Node& any : nodes_) CheckUnused(any, &Work::shared, record, "gave out");
    CheckUnused(node, &Work::local, file, "gave out");
    if (inherits && !cluster_.records.contains(*shared)) Violate("an endpoint outlived its record");
    cluster_.records[*shared] = record;
    cluster_.truth.endpoints[work.pod] = {uid, node.name, pod->controller, *shared};
    node.files.records[*local] = file;
    work = {work.pod, Work::kReserved, *shared, *local, now_};
  }

  bool IsRunning(const std::string& uid) const {
    return absl::c_any_of(nodes_, [&](const Node& node) {
      return node.work.contains(uid) && node.work.at(uid).UsesAddresses();
    });
  }

  // CNI DEL. Both allocators release by owner.
  void GiveBack(Node& node, const std::string& uid, const Work& work) {
    std::erase_if(node.files.records,
                  [&](const auto& file) { return file.second.owner == "s" + uid; });
    if (work.pod != kPodNames[0]) return;
    std::erase_if(cluster_.records, [&](const auto& record) { return record.second.owner == uid; });
    std::erase_if(cluster_.truth.endpoints, [&](const auto& e) { return e.second.pod_uid == uid; });
  }

  // ---- Time and machines ----

  void Wait(absl::Duration duration) {
    now_ += duration;
    for (Node& node : nodes_) {
      // What the config promises: set-up is shorter than minAge, and a machine whose Node stays
      // deleted for deletedNodeAfter is off.
      for (auto& [uid, work] : node.work) {
        if (work.stage == Work::kReserved && !options_.set_up_outlasts_min_age &&
            now_ - work.reserved >= config_.host_local.min_age) {
          Advance(node, uid);
        }
      }
      if (now_ - node.deleted >= config_.deleted_node_after) PowerOff(node);
    }
  }

  void PowerOff(Node& node) {
    node.powered = false;
    node.work.clear();
    for (auto& [id, sandbox] : node.runtime.sandboxes) sandbox = {sandbox.pod_uid, false};
  }

  void Disaster(Node& node) {
    if (!node.powered) return;
    switch (Pick(4)) {
      case 0:  // a reboot; kubelet fails the pods
        PowerOff(node);
        node.powered = true;
        std::erase_if(cluster_.truth.pods,
                      [&](const auto& pod) { return pod.second->node == node.name; });
        return RestartAgent(node);
      case 1:
        PowerOff(node);
        cluster_.truth.nodes[node.name] = NodeState::kOutOfService;
        return;
      case 2:
        return PowerOff(node);  // and nobody says so
      default:
        node.deleted = std::min(node.deleted, now_);
        cluster_.truth.nodes.erase(node.name);
    }
  }

  void Settle() {
    calm_ = true;
    cluster_.truth.pods.clear();
    cluster_.truth.sets.clear();
    for (Node& node : nodes_) {
      while (!node.work.empty()) RunKubelet(node);
      if (!node.powered) cluster_.truth.nodes.erase(node.name);
    }
    const auto left = [this] {
      size_t count = cluster_.records.size();
      for (const Node& node : nodes_) count += node.powered ? node.files.records.size() : 0;
      return count;
    };
    for (int second = 0; second < 90 && left() > 0; ++second) {
      Wait(absl::Seconds(1));
      for (Node& node : nodes_) RunAgent(node);
      RunLeader();
    }
    if (left() > 0) Violate(absl::StrCat(left(), " reservations were never freed"));
  }

  const SimulationOptions options_;
  std::mt19937_64 random_;
  SimulationResult result_;
  Config config_;
  absl::Time now_ = absl::UnixEpoch();
  uint64_t last_id_ = 0;
  bool calm_ = false;

  FakeObserver observer_;
  FakeCluster cluster_;
  std::array<Node, 2> nodes_;
  std::optional<QuestionBook> book_;
  std::optional<Prover> prover_;
  std::optional<PoolCollector> leader_;
};

}  // namespace

SimulationResult Simulate(const SimulationOptions& options) { return World(options).Run(); }

}  // namespace spillway::ipgc
