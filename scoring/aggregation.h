// From frames to sequences to the overall scores, always in the same order.
#pragma once

#include "absl/functional/function_ref.h"
#include "scoring/metric_set.h"
#include "scoring/outcome.pb.h"
#include "scoring/scoring_state.h"

namespace endoeval {

// REQUIRES: every frame of `state` has every condition.
Outcome AggregateScores(const MetricSet& metric_set, const ScoringState& state);

// Returns the result over the sequences whose names `is_included` accepts, as the reference's owner
// may see it: with the warnings that depend on the reference. It has no metrics if none of those
// sequences was scored.
absl::StatusOr<v1::Result> ComputeResultOver(
    const Outcome& outcome, absl::FunctionRef<bool(const std::string&)> is_included);
absl::StatusOr<v1::Result> ComputeFullResult(const Outcome& outcome);

// A sequence's weight in the overall mean.
double GetSequenceWeight(const SequenceValues& sequence, const v1::Settings& settings);

// The warning about reference frames that have nothing to score, given as "sequence/frame".
std::string FormatEmptyFramesWarning(const std::vector<std::string>& frame_names);

}  // namespace endoeval
