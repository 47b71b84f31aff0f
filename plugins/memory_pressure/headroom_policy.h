// The default policy: evicts when the memory that the kernel could still hand out runs low.
#pragma once

#include "plugins/memory_pressure/assessment.h"

namespace spillway::memory {

class HeadroomPolicy final : public sdk::Builtin {
 public:
  explicit HeadroomPolicy(sdk::Host& host) : host_(host) {}

  absl::Duration Poll() override;
  // The critical level.
  absl::StatusOr<sdk::Evictions> GetEvictPods(const sdk::Pods& pods) override;
  // The hard and soft levels.
  absl::StatusOr<sdk::Threshold> ThresholdMet(const sdk::Pods& pods) override;
  absl::StatusOr<sdk::Targets> GetTopEvictionPods(const sdk::TopRequest& request) override;
  std::optional<sdk::Report> MakeReport(bool evidence) override;

 private:
  // Surveys the pods: quickly if there is no time to lose and that will do, or else in full.
  void Look();
  bool LookQuickly();
  void LookInFull();
  void AddHeadroom(Survey& survey);
  void Keep(Survey survey);
  bool NeedsFullSurvey(const Plan& plan) const;
  bool WantsRound(absl::Time now);
  bool SoftHasLasted(const Scope& scope);
  Assessment AssessScope(const Scope& scope, sdk::Level level);
  std::vector<sdk::Target> Choose(sdk::Level level);

  sdk::Host& host_;
  kernel::Reader reader_{host_.Kernel()};
  Problems problems_;
  Scopes scopes_{host_, reader_, problems_};
  History history_;
  Ledger ledger_;

  std::shared_ptr<const sdk::Roster> surveyed_;
  absl::Time looked_at_ = absl::InfinitePast();
  absl::Time looked_in_full_at_ = absl::InfinitePast();
  // The first few of the latest ranking.
  std::vector<Key> suspects_;
  absl::Time services_read_at_ = absl::InfinitePast();
  // Of the round under way, or the last.
  absl::Time round_at_ = absl::InfinitePast();
  sdk::Level round_level_ = sdk::Level::kNone;
  std::vector<std::string> chosen_;
  std::string warning_;
  std::optional<std::pair<std::string, Assessment>> decisive_;
  // For reports; worked out at most once a survey.
  std::optional<std::pair<std::vector<sdk::RankedPod>, std::string>> ranking_;
};

}  // namespace spillway::memory
