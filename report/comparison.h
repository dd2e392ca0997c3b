// Regression detection between baseline and candidate results.
#pragma once

#include "endoeval/v1/comparison.pb.h"
#include "report/gate.h"

namespace endoeval {

// Compares the mean of the runs `candidates` with that of `baselines`. Fails if the references,
// settings or frames differ, or if `options` are invalid.
// REQUIRES: neither list is empty.
absl::StatusOr<v1::Comparison> CompareResults(std::span<const v1::Result> baselines,
                                              std::span<const v1::Result> candidates,
                                              const GateOptions& options);

// Makes the checks of CompareResults() that need no candidate.
absl::Status CheckBaselines(std::span<const v1::Result> baselines, const GateOptions& options);

// Fails if results of `benchmark` would not be comparable with `base`.
absl::Status CheckBaselineCompatibility(const v1::Result& base, const v1::Benchmark& benchmark);

// Returns the change of metric `focus` in `part`, or else its first change; null if it has none.
// The pointer refers into `part`.
const v1::Comparison::Change* GetFocusMetric(const v1::Comparison::Part& part,
                                             const std::string& focus);

// Returns the overall changes, then those of sequences, corruptions and frames, where there are
// any.
std::vector<TextTable> MakeComparisonTables(const v1::Comparison& comparison);

// `format` is "table", "json", "markdown", "latex" or "junit".
std::string FormatComparison(const std::string& format, const v1::Comparison& comparison);

// Returns OK, or a MakeRegressionError() that names the regressed values and the worst sequence.
absl::Status CheckRegression(const v1::Comparison& comparison);

}  // namespace endoeval
