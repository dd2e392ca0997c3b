// Repeated runs of one method: whether results can be combined, and their means and spread.
#pragma once

#include <span>

#include "base/status.h"
#include "report/score_tables.h"

namespace endoeval {

// Returns "psnr, ssim", or "none".
std::string JoinMetricNames(const MetricList& metrics);

// The following errors state the difference; callers prefix them with the results' names.

// Fails if the protocols or the settings differ.
absl::Status CheckSameSettings(const v1::Result& base, const std::string& protocol,
                               const v1::Settings& settings);
// Fails if the references differ, or if only one side is a held-out benchmark's summary.
absl::Status CheckSameReference(const v1::Result& base, const std::string& reference_digest,
                                bool has_sequences);
// Fails if the protocols, references, sequences or frames differ. Settings may differ.
absl::Status CheckSameData(const v1::Result& base, const v1::Result& result);

// Sets the mean of each metric that all `samples` have and, if there are several samples, its
// sample standard deviation.
void SummarizeValues(std::span<const MetricValues* const> samples, MetricValues& means,
                     MetricValues& standard_deviations);

struct RunSummary {
  // The first run, with every score replaced by its mean, and the warnings of all runs.
  v1::Result mean;
  // Has the scores' standard deviations, at the same indices as `mean`. It has no frames.
  v1::Result deviation;
  int run_count = 0;
};

// Omits a list, such as a sequence's frames, whose length differs between runs.
// REQUIRES: `runs` is not empty, and passes CheckSameData().
RunSummary SummarizeRuns(std::span<const v1::Result> runs);

}  // namespace endoeval
