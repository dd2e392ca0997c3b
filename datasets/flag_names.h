// The options of the scoring core, written as the programs' flags.
#pragma once

#include "datasets/reference.pb.h"
#include "scoring/metric_set.h"

namespace endoeval {

// The programs' OptionFormatter: "--min-depth 0.001".
std::string FormatOptionAsFlag(const std::string& name, const std::string& value = "");

// Returns the settings as flags: "--min-depth 0.001 --align median".
std::string FormatSettings(const v1::Settings& settings);

// Creates the metrics of `index`'s protocol and settings, whose messages name flags.
absl::StatusOr<MetricSet> CreateMetricSet(const ReferenceIndex& index,
                                          const v1::PredictionOptions& options = {});

}  // namespace endoeval
