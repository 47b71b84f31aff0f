#pragma once

#include <memory>
#include <string>

#include "sdk/metrics.h"

namespace spillway {

// Holds a process's metrics, and renders them for /metrics.
class MetricsRegistry final : public Metrics {
 public:
  MetricsRegistry();
  ~MetricsRegistry() override;

  void Count(const Metric& metric, const Labels& labels = {}, double amount = 1) override;
  void Set(const Metric& metric, const Labels& labels, double value) override;
  void Observe(const Metric& metric, const Labels& labels, double seconds) override;
  void Forget(const Metric& metric, const Labels& labels = {}) override;

  // Prometheus' text format.
  std::string Render() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spillway
