#include "agent/base/metrics_registry.h"

#include <absl/synchronization/mutex.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

namespace spillway {

struct MetricsRegistry::State {
  // Registering a family again returns the first.
  template <typename Builder>
  auto& Family(Builder builder, const Metric& metric) {
    return builder.Name(metric.name).Help(metric.help).Register(registry);
  }

  prometheus::Registry registry;
  absl::Mutex mutex;
  std::map<std::string, std::map<Labels, prometheus::Gauge*>> gauges ABSL_GUARDED_BY(mutex);
};

MetricsRegistry::MetricsRegistry() : state_(std::make_unique<State>()) {}
MetricsRegistry::~MetricsRegistry() = default;

void MetricsRegistry::Count(const Metric& metric, const Labels& labels, double amount) {
  state_->Family(prometheus::BuildCounter(), metric).Add(labels).Increment(amount);
}

void MetricsRegistry::Set(const Metric& metric, const Labels& labels, double value) {
  absl::MutexLock lock(&state_->mutex);
  prometheus::Gauge*& gauge = state_->gauges[metric.name][labels];
  if (!gauge) gauge = &state_->Family(prometheus::BuildGauge(), metric).Add(labels);
  gauge->Set(value);
}

void MetricsRegistry::Observe(const Metric& metric, const Labels& labels, double seconds) {
  const prometheus::Histogram::BucketBoundaries buckets = {0.001, 0.005, 0.02, 0.1, 0.25, 1,
                                                           2.5,   10,    30,   90,  300};
  state_->Family(prometheus::BuildHistogram(), metric).Add(labels, buckets).Observe(seconds);
}

void MetricsRegistry::Forget(const Metric& metric, const Labels& labels) {
  absl::MutexLock lock(&state_->mutex);
  auto& family = state_->Family(prometheus::BuildGauge(), metric);
  std::erase_if(state_->gauges[metric.name], [&](const auto& series) {
    const Labels& own = series.first;
    if (!std::includes(own.begin(), own.end(), labels.begin(), labels.end())) return false;
    family.Remove(series.second);
    return true;
  });
}

std::string MetricsRegistry::Render() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace spillway
