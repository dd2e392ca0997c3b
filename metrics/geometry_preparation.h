// The part of metrics/frame_preparation.h for trajectories and matches.
#pragma once

#include "metrics/frame.h"
#include "metrics/scoring_options.h"

namespace endoeval {

absl::StatusOr<PreparedFrame> PrepareTrajectoryReference(const Trajectory& trajectory,
                                                         const ScoringOptions& options,
                                                         Arena& arena);
absl::StatusOr<FramePair> PrepareTrajectoryPair(const PreparedFrame& reference,
                                                Trajectory trajectory,
                                                const ScoringOptions& options);

absl::StatusOr<PreparedFrame> PrepareRigReference(const ReferenceRig& reference, Arena& arena);
absl::StatusOr<FramePair> PrepareMatchPair(const PreparedFrame& reference, Matches matches,
                                           const ScoringOptions& options);

// Multiplies the positions by `scale`, the setting reference_scale.
absl::Status ScalePositions(std::span<Pose> poses, double scale, const ScoringOptions& options);

}  // namespace endoeval
