// A ScoringState as built-in Python types, which Evaluator pickles and renumbers.
#pragma once

#include <tuple>

#include "scoring/metric_set.h"
#include "scoring/scoring_state.h"

namespace endoeval::python {

// The sequence, the index of the condition, the frame's index, is_empty, reference_median, and each
// metric's values and is_blank.
using PairRow =
    std::tuple<std::string, int, int64_t, bool, double, std::vector<std::pair<Values, bool>>>;
// The pairs, each metric's counters, and used_gpu.
using StateRows =
    std::tuple<std::vector<PairRow>, std::vector<std::map<std::string, int64_t>>, bool>;

StateRows ExportState(const ScoringState& state);

// REQUIRES: the values of `rows` came from ExportState(), for a session like that of `metric_set`.
absl::StatusOr<ScoringState> ImportState(const StateRows& rows, const MetricSet& metric_set);

}  // namespace endoeval::python
