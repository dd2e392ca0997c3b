#include "metrics/metric.h"

#include <cmath>
#include <ranges>

namespace endoeval {

v1::Metric MetricDescriptor::ToProto() const {
  v1::Metric metric;
  metric.set_name(name);
  metric.set_label(label);
  metric.set_unit(unit);
  metric.set_higher_is_better(direction == Direction::kHigherIsBetter);
  metric.set_decimals(decimals);
  metric.set_description(description);
  metric.set_absolute_tolerance(absolute_tolerance);
  metric.set_relative_tolerance(relative_tolerance);
  metric.set_secret(is_secret);
  metric.set_nonlinear(is_nonlinear);
  return metric;
}

Values Metric::CombineFrames(std::span<const Values> frames) const {
  return ComputeColumnMeans(frames);
}

void Metric::ExportMetrics(std::span<const double> values, MetricMap& metrics) const {
  for (const auto& [descriptor, value] : std::views::zip(descriptors_, values)) {
    if (std::isfinite(value)) metrics[descriptor.name] = value;
  }
}

std::vector<std::string> Metric::ExportOverall(std::span<const double> values,
                                               v1::Result& result) const {
  ExportMetrics(values, *result.mutable_metrics());
  return {};
}

Values ComputeColumnMeans(std::span<const Values> rows, std::span<const double> weights) {
  if (rows.empty()) return {};
  Values sums(rows[0].size()), total_weights(sums.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const double weight = weights.empty() ? 1 : weights[row];
    for (size_t i = 0; i < sums.size(); ++i) {
      if (std::isnan(rows[row][i])) continue;
      sums[i] += weight * rows[row][i];
      total_weights[i] += weight;
    }
  }
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] = total_weights[i] > 0 ? sums[i] / total_weights[i] : NAN;
  return sums;
}

}  // namespace endoeval
