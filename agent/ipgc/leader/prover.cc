#include "agent/ipgc/leader/prover.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace spillway::ipgc {
namespace {

constexpr absl::Duration kForgetMissingNodeAfter = absl::Hours(24);

ProofResult Proven(Proof proof, std::string evidence) {
  return {.proof = proof, .evidence = std::move(evidence)};
}

ProofResult Unproven(std::string evidence, absl::Time until) {
  return {.proof = std::nullopt, .evidence = std::move(evidence), .until = until};
}

ProofResult AwaitDeletion(const std::string& node, absl::Time until) {
  return Unproven(absl::StrCat("node ", node, " is deleted, but not yet for deletedNodeAfter"),
                  until);
}

}  // namespace

ProofResult Prover::Seek(const Reservation& suspect, const std::string& node, absl::Time now,
                         ProofContext& context) {
  if (!node.empty()) {
    ProofResult one = SeekFrom(suspect, node, now, context);
    if (!suspect.by_name || !one.proof.has_value() || one.ran_here) return one;
  }

  const std::vector<std::string> nodes = context.view.NodeNames();
  if (nodes.empty()) return Unproven("there is no node to ask", absl::InfiniteFuture());
  ProofResult all =
      Proven(Proof::kSandboxGone,
             absl::StrCat("its node is unknown, and no node has it (", nodes.size(), " asked)"));
  for (const std::string& name : nodes) {
    const ProofResult one = SeekFrom(suspect, name, now, context);
    all.awaits_answer |= one.awaits_answer;
    all.until = std::min(all.until, one.until);
    if (one.proof.has_value() || all.verdict == Verdict::kInUse) continue;
    if (all.proof.has_value() || one.verdict == Verdict::kInUse) {
      all.verdict = one.verdict;
      all.evidence = "its node is unknown, so all are asked: " + one.evidence;
    }
    all.proof.reset();
  }
  // A Node that was deleted just before we started is in no list, yet its machine may still run.
  const absl::Time due = started_ + context.config.deleted_node_after;
  if (!all.proof.has_value() || now >= due) return all;
  return Unproven("its node is unknown, and the leader has not yet watched for deletedNodeAfter",
                  due);
}

ProofResult Prover::SeekFrom(const Reservation& suspect, const std::string& node, absl::Time now,
                             ProofContext& context) {
  const auto [note, is_new] = context.nodes.try_emplace(node);
  if (is_new) note->second = JudgeNode(node, now, context);
  if (const std::optional<ProofResult>& known = note->second) return *known;

  const std::optional<Answer> answer = requests_.Ask(context.pool, suspect, node, now);
  ProofResult result = Unproven("", now + kAnswerLifetime);
  if (!answer.has_value()) {
    result.evidence = absl::StrCat("node ", node, " has not answered");
    result.awaits_answer = true;
    return result;
  }
  result.evidence = absl::StrCat("node ", node, " says: ", answer->detail);
  if (answer->state == Answer::State::kGone) {
    result = Proven(Proof::kSandboxGone, result.evidence);
    result.ran_here = answer->ran_here;
  }
  if (answer->state == Answer::State::kInUse) result.verdict = Verdict::kInUse;
  return result;
}

std::optional<ProofResult> Prover::JudgeNode(const std::string& node, absl::Time now,
                                             const ProofContext& context) {
  const absl::Duration wait = context.config.deleted_node_after;
  if (context.view.Node(node, Read::kCached).value_or(NodeState::kAbsent) == NodeState::kPresent) {
    return std::nullopt;
  }
  {
    absl::MutexLock lock(&mutex_);
    const auto missed = first_missed_.find(node);
    if (missed != first_missed_.end() && now < missed->second + wait) {
      return AwaitDeletion(node, missed->second + wait);
    }
  }

  const absl::StatusOr<NodeState> state = context.view.Node(node, Read::kFresh);
  if (!state.ok()) return Unproven(std::string(state.status().message()), now + kAnswerLifetime);
  if (*state != NodeState::kAbsent) {
    NodeExists(node);
    if (*state == NodeState::kPresent) return std::nullopt;
    return Proven(Proof::kOutOfService,
                  absl::StrCat("node ", node, " is not Ready, and is tainted out-of-service"));
  }

  absl::MutexLock lock(&mutex_);
  std::erase_if(first_missed_, [&](const auto& missed) {
    return now - missed.second > wait + kForgetMissingNodeAfter;
  });
  const auto [missed, is_first] = first_missed_.try_emplace(node, now);
  const absl::Time due = missed->second + wait;
  if (is_first || now < due) return AwaitDeletion(node, due);
  return Proven(Proof::kNodeDeleted, absl::StrCat("node ", node, " has been deleted for over ",
                                                  absl::FormatDuration(wait)));
}

void Prover::NodeExists(const std::string& node) {
  absl::MutexLock lock(&mutex_);
  first_missed_.erase(node);
}

}  // namespace spillway::ipgc
