// Prometheus metrics, without the client library's headers.
#pragma once

#include <map>
#include <string>

namespace spillway {

// A family's name and help text. Declare each once, as a constant.
struct Metric {
  const char* name;
  const char* help;
};

// Any thread may call this. Keep the set of label values bounded.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;

  virtual ~Metrics() = default;

  // Adds to a counter. Adding zero makes the series appear.
  virtual void Count(const Metric& metric, const Labels& labels = {}, double amount = 1) = 0;
  // Sets a gauge.
  virtual void Set(const Metric& metric, const Labels& labels, double value) = 0;
  // Adds a duration to a histogram whose buckets run from 1 ms to 5 min.
  virtual void Observe(const Metric& metric, const Labels& labels, double seconds) = 0;
  // Drops the gauge's series that have all of these labels.
  virtual void Forget(const Metric& metric, const Labels& labels = {}) = 0;
};

}  // namespace spillway
