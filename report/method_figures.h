// Figures of one or several methods' results, for pages and for standalone SVG files.
#pragma once

#include "report/charts.h"
#include "report/methods.h"

namespace endoeval {

// The most charts of one kind on a page.
inline constexpr size_t kMaxPageChartCount = 48;

// Does not own the results.
struct PlottedResult {
  std::string label;  // For the legend; may be empty.
  const v1::Result* mean;
  const v1::Result* deviation = nullptr;  // As RunSummary::deviation, or null.
};

std::vector<PlottedResult> ListPlottedResults(const std::vector<Method>& methods);

// Returns the ranking metric if it has per-frame values, or else the first metric that does; null
// if `result` has no sequences. The pointer refers into `result`.
const v1::Metric* FindPlottedMetric(const v1::Result& result);

// Each of the following returns no figure if the results lack the values.
// REQUIRES: `results` is not empty, and passes CheckSameData().

// One figure per corruption: `metric` against severity.
std::vector<Figure> MakeSeverityFigures(const std::vector<PlottedResult>& results,
                                        const v1::Metric& metric);
// One figure per sequence, up to `max_count`: `metric` against the frame index.
std::vector<Figure> MakeFrameFigures(const std::vector<PlottedResult>& results,
                                     const v1::Metric& metric, size_t max_count);
// One figure: the distribution of `metric` over each sequence's frames.
std::vector<Figure> MakeDistributionFigures(const std::vector<PlottedResult>& results,
                                            const v1::Metric& metric);

}  // namespace endoeval
