// Snapshots of Prometheus metrics. Components collect them on each request for /metrics.
#pragma once

#include <prometheus/metric_family.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace endoeval {

using MetricFamilies = std::vector<prometheus::MetricFamily>;

// Appends a sample to `family`. The order of `labels` is preserved in the output.
// REQUIRES: `family` is a counter or a gauge.
inline void AddSample(prometheus::MetricFamily& family, int64_t value,
                      std::vector<prometheus::ClientMetric::Label> labels = {}) {
  prometheus::ClientMetric& sample = family.metric.emplace_back();
  sample.label = std::move(labels);
  (family.type == prometheus::MetricType::Counter ? sample.counter.value : sample.gauge.value) =
      static_cast<double>(value);
}

}  // namespace endoeval
