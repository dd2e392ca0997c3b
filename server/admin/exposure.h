// Detects rules and references that would disclose held-out data.
#pragma once

#include "datasets/reference.h"
#include "server/store/benchmarks.h"

namespace endoeval {

// Each element completes the sentence "This would …".
using Exposures = std::vector<std::string>;

// Returns what the rules `after` disclose and the rules `before` do not.
Exposures CompareRules(const Rules& before, const Rules& after);

// Returns what the benchmark `name` discloses under `rules`: frames that other benchmarks hold out,
// and the rotation of a static rig.
// REQUIRES: `reference` is prepared.
absl::StatusOr<Exposures> FindExposures(Sql& sql, const std::string& name, const Rules& rules,
                                        Reference& reference);

// Returns warnings about frames that `rules` protect, but on which other benchmarks already publish
// more detailed scores.
absl::StatusOr<std::vector<std::string>> ListExistingExposures(Sql& sql, const std::string& name,
                                                               const Rules& rules,
                                                               const ReferenceIndex& index);

// Returns an error that lists the elements of `exposures` that are not in `accepted`, if any.
absl::Status RejectExposures(Exposures exposures, const Exposures& accepted = {});

// True for a held-out benchmark with a closing date for which --private was not specified.
bool NeedsDefaultSplit(const Rules& rules);

// Sets the private sequences of `rules` to those that are private in other benchmarks. If there are
// none, and `reference` has at least four sequences, selects a seeded half, preferring those that
// no other benchmark publishes. Sequences that share a static rig stay in the same set.
absl::Status ChooseDefaultSplit(Sql& sql, const std::string& name, Reference& reference,
                                Rules& rules);

}  // namespace endoeval
