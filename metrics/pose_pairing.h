// Pairs the rows of a predicted trajectory with the reference's: "Trajectories" in docs/inputs.md.
#pragma once

#include <algorithm>
#include <memory>

#include "metrics/geometry.h"
#include "metrics/scoring_options.h"

namespace endoeval {

// Move-only, because `predicted` points into `storage`.
struct PosePairs {
  std::vector<Pose> reference;         // The finite rows that are scored.
  std::vector<const Pose*> predicted;  // For each of them; null where it is not registered.
  std::unique_ptr<const std::vector<Pose>> storage;

  int64_t CountUnregistered() const { return std::ranges::count(predicted, nullptr); }
};

// `reference` is sorted by frame, and may have rows that are not finite.
absl::StatusOr<PosePairs> PairPoses(std::span<const Pose> reference, Trajectory prediction,
                                    const ScoringOptions& options);

}  // namespace endoeval
