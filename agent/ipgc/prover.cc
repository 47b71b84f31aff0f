#include "agent/ipgc/prover.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace spillway::ipgc {
namespace {

constexpr absl::Duration kForgetMissingNodeAfter = absl::Hours(24);

Testimony Proven(Proof proof, std::string evidence) {
  return {.proof = proof, .evidence = std::move(evidence)};
}

Testimony Unproven(std::string evidence, absl::Time until) {
  return {.proof = std::nullopt, .evidence = std::move(evidence), .until = until};
}

Testimony AwaitDeletion(const std::string& node, absl::Time until) {
  return Unproven(absl::StrCat("node ", node, " is deleted, but not yet for deletedNodeAfter"),
                  until);
}

}  // namespace

Testimony Prover::Seek(const Reservation& suspect, const std::string& node, absl::Time now,
                       Inquiry& inquiry) {
  if (!node.empty()) return SeekFrom(suspect, node, now, inquiry);

  const std::vector<std::string> nodes = inquiry.view.NodeNames();
  if (nodes.empty()) return Unproven("there is no node to ask", absl::InfiniteFuture());
  Testimony all = Proven(Proof::kSandboxGone, absl::StrCat("its node is unknown, and none of the ",
                                                           nodes.size(), " nodes has it"));
  for (const std::string& name : nodes) {
    const Testimony one = SeekFrom(suspect, name, now, inquiry);
    all.awaits_answer |= one.awaits_answer;
    all.until = std::min(all.until, one.until);
    if (one.proof.has_value() || all.verdict == Verdict::kInUse) continue;
    if (all.proof.has_value() || one.verdict == Verdict::kInUse) {
      all.verdict = one.verdict;
      all.evidence = "its node is unknown, so all are asked: " + one.evidence;
    }
    all.proof.reset();
  }
  return all;
}

Testimony Prover::SeekFrom(const Reservation& suspect, const std::string& node, absl::Time now,
                           Inquiry& inquiry) {
  const auto [note, is_new] = inquiry.nodes.try_emplace(node);
  if (is_new) note->second = JudgeNode(node, now, inquiry);
  if (const std::optional<Testimony>& word = note->second) return *word;

  const std::optional<Answer> answer = book_.Ask(inquiry.pool, suspect, node, now);
  Testimony testimony = Unproven("", now + kAnswerLifetime);
  if (!answer.has_value()) {
    testimony.evidence = absl::StrCat("node ", node, " has not answered");
    testimony.awaits_answer = true;
    return testimony;
  }
  testimony.evidence = absl::StrCat("node ", node, " says: ", answer->detail);
  if (answer->state == Answer::State::kGone) return Proven(Proof::kSandboxGone, testimony.evidence);
  if (answer->state == Answer::State::kInUse) testimony.verdict = Verdict::kInUse;
  return testimony;
}

std::optional<Testimony> Prover::JudgeNode(const std::string& node, absl::Time now,
                                           const Inquiry& inquiry) {
  const absl::Duration wait = inquiry.config.deleted_node_after;
  if (inquiry.view.Node(node, Read::kCached).value_or(NodeState::kAbsent) == NodeState::kPresent) {
    return std::nullopt;
  }
  {
    absl::MutexLock lock(&mutex_);
    const auto missed = first_missed_.find(node);
    if (missed != first_missed_.end() && now < missed->second + wait) {
      return AwaitDeletion(node, missed->second + wait);
    }
  }

  const absl::StatusOr<NodeState> state = inquiry.view.Node(node, Read::kFresh);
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
