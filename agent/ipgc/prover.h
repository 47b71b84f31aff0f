#pragma once

#include <absl/synchronization/mutex.h>

#include <map>
#include <optional>
#include <string>

#include "agent/ipgc/cluster_view.h"
#include "agent/ipgc/question_book.h"

namespace spillway::ipgc {

// What the nodes say of one suspect.
struct Testimony {
  std::optional<Proof> proof;
  Verdict verdict = Verdict::kUnproven;  // while there is no proof
  std::string evidence;
  bool awaits_answer = false;
  absl::Time until = absl::InfiniteFuture();  // when time alone may change it
};

// Seeks proof that a suspect's sandbox is gone: from its node's agent, or from the operator's word
// that the machine is off. Thread-safe.
class Prover {
 public:
  // One round over a pool.
  struct Inquiry {
    const PoolId& pool;
    ClusterView& view;
    const Config& config;
    // What has been learned of nodes, so that each is read at most once.
    std::map<std::string, std::optional<Testimony>> nodes;
  };

  explicit Prover(QuestionBook& book) : book_(book) {}

  // With no `node`, every node is asked, and all must give proof.
  Testimony Seek(const Reservation& suspect, const std::string& node, absl::Time now,
                 Inquiry& inquiry);

  // The Node was seen to exist, so any wait since its deletion starts over.
  void NodeExists(const std::string& node);

 private:
  Testimony SeekFrom(const Reservation& suspect, const std::string& node, absl::Time now,
                     Inquiry& inquiry);
  // Nothing if the node is in service, and so must answer for itself.
  std::optional<Testimony> JudgeNode(const std::string& node, absl::Time now,
                                     const Inquiry& inquiry);

  QuestionBook& book_;
  absl::Mutex mutex_;
  std::map<std::string, absl::Time> first_missed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace spillway::ipgc
