#include "report/method_figures.h"

#include <ranges>

namespace endoeval {
namespace {

// Returns `metric` against the index of each frame that has it.
std::vector<Point> ListFramePoints(const v1::Sequence& sequence, const v1::Metric& metric) {
  std::vector<Point> points;
  for (int i = 0; i < sequence.frames_size(); ++i) {
    const MetricValues& values = sequence.frames(i).metrics();
    if (values.contains(metric.name()))
      points.push_back({static_cast<double>(i), values.at(metric.name())});
  }
  return points;
}

std::vector<Point> ListSeverityPoints(const PlottedResult& result,
                                      const std::string& corruption_name,
                                      const v1::Metric& metric) {
  std::vector<Point> points;
  for (const auto& [index, corruption] : std::views::enumerate(result.mean->corruptions())) {
    for (int i = 0; corruption.name() == corruption_name && i < corruption.severities_size(); ++i) {
      const v1::Severity& severity = corruption.severities(i);
      if (!severity.metrics().contains(metric.name())) continue;
      const double value = severity.metrics().at(metric.name());
      points.push_back(
          {static_cast<double>(severity.level()), value, absl::StrCat(result.label, ": ", value)});
      if (result.deviation == nullptr) continue;
      const MetricValues& deviations =
          result.deviation->corruptions(static_cast<int>(index)).severities(i).metrics();
      if (deviations.contains(metric.name()))
        points.back().deviation = deviations.at(metric.name());
    }
  }
  return points;
}

}  // namespace

std::vector<PlottedResult> ListPlottedResults(const std::vector<Method>& methods) {
  std::vector<PlottedResult> results;
  results.reserve(methods.size());
  for (const Method& method : methods) {
    results.push_back({method.legend_name, &method.summary.mean,
                       method.summary.run_count > 1 ? &method.summary.deviation : nullptr});
  }
  return results;
}

const v1::Metric* FindPlottedMetric(const v1::Result& result) {
  if (result.sequences().empty()) return nullptr;
  const v1::Sequence& first_sequence = result.sequences(0);
  const MetricValues& values = first_sequence.frames().empty() ? first_sequence.metrics()
                                                               : first_sequence.frames(0).metrics();
  if (values.contains(result.rank_by()))
    return FindMetric(result.metric_descriptions(), result.rank_by());
  for (const v1::Metric& metric : result.metric_descriptions()) {
    if (values.contains(metric.name())) return &metric;
  }
  return nullptr;
}

std::vector<Figure> MakeSeverityFigures(const std::vector<PlottedResult>& results,
                                        const v1::Metric& metric) {
  const bool has_deviations = std::ranges::any_of(
      results, [](const PlottedResult& result) { return result.deviation != nullptr; });
  std::vector<Figure> figures;
  for (const v1::Corruption& corruption : results[0].mean->corruptions()) {
    std::vector<Series> curves;
    curves.reserve(results.size());
    for (const PlottedResult& result : results)
      curves.push_back({result.label, ListSeverityPoints(result, corruption.name(), metric)});
    if (curves[0].points.empty()) continue;
    figures.push_back({corruption.name(),
                       has_deviations ? "Bars are ± 1 standard deviation over runs." : "",
                       RenderLineChart(FormatHeading(metric) + " by severity", curves,
                                       Axis::kIntegers, /*is_step_chart=*/false,
                                       {"Severity (0 is clean)", FormatHeading(metric)})});
  }
  return figures;
}

std::vector<Figure> MakeFrameFigures(const std::vector<PlottedResult>& results,
                                     const v1::Metric& metric, size_t max_count) {
  std::vector<Figure> figures;
  for (int i = 0; i < results[0].mean->sequences_size() && figures.size() < max_count; ++i) {
    std::vector<Series> curves;
    curves.reserve(results.size());
    for (const PlottedResult& result : results)
      curves.push_back({result.label, ListFramePoints(result.mean->sequences(i), metric)});
    if (std::ranges::all_of(curves, [](const Series& curve) { return curve.points.size() < 2; }))
      continue;
    figures.push_back(
        {results[0].mean->sequences(i).name(), "",
         RenderLineChart(FormatHeading(metric) + " by frame index", curves, Axis::kIntegers,
                         /*is_step_chart=*/false, {"Frame index", FormatHeading(metric)})});
  }
  return figures;
}

std::vector<Figure> MakeDistributionFigures(const std::vector<PlottedResult>& results,
                                            const v1::Metric& metric) {
  std::vector<BoxChartRow> rows;
  bool has_values = false, has_frames = false;
  for (int i = 0; i < results[0].mean->sequences_size(); ++i) {
    BoxChartRow& row = rows.emplace_back(results[0].mean->sequences(i).name());
    for (const PlottedResult& result : results) {
      const v1::Sequence& sequence = result.mean->sequences(i);
      std::vector<double>& values = row.samples.emplace_back(
          std::from_range, ListFramePoints(sequence, metric) | std::views::transform(&Point::y));
      has_frames |= !values.empty();
      if (values.empty() && sequence.metrics().contains(metric.name()))
        values = {sequence.metrics().at(metric.name())};
      has_values |= !values.empty();
    }
  }
  if (!has_values) return {};
  const std::string caption = FormatHeading(metric) + " by sequence";
  return {{caption, has_frames ? "The frames' minimum, quartiles, median and maximum." : "",
           RenderBoxChart(caption,
                          {std::from_range, results | std::views::transform(&PlottedResult::label)},
                          rows, FormatHeading(metric))}};
}

}  // namespace endoeval
