// `policy: katalyst`: evicts when free memory is under a watermark, or kswapd stays busy.
#pragma once

#include <map>
#include <optional>

#include "plugins/memory_pressure/config.h"
#include "plugins/memory_pressure/survey.h"

namespace spillway::memory {

class KatalystPolicy final : public sdk::Builtin {
 public:
  explicit KatalystPolicy(sdk::Host& host) : host_(host) {}

  absl::StatusOr<sdk::Threshold> ThresholdMet(const sdk::Pods& pods) override;
  absl::StatusOr<sdk::Targets> GetTopEvictionPods(const sdk::TopRequest& request) override;
  std::optional<sdk::Report> MakeReport(bool evidence) override;

 private:
  // A test that is true.
  struct Finding {
    // Nothing for the system as a whole.
    std::optional<int> numa_node;
    Bytes total;
    bool any_pod = false;
    std::string reason;
  };

  void TestSystem(int64_t scale, bool new_period);
  void TestNumaNodes(int64_t scale, bool new_period);
  bool IsUnderWatermark(const std::string& name, const kernel::Meminfo& info, int64_t scale);
  std::vector<const Pod*> Rank(const Finding& finding, const sdk::Pods& offered);

  sdk::Host& host_;
  kernel::Reader reader_{host_.Kernel()};
  Problems problems_;
  std::vector<Finding> findings_;
  std::vector<sdk::ScopeReport> scopes_;

  absl::Time period_start_ = absl::InfinitePast();
  std::optional<kernel::Activity> activity_;
  double kswapd_rate_ = 0;
  int kswapd_rounds_ = 0;
  std::map<int, int> numa_rounds_;
};

}  // namespace spillway::memory
