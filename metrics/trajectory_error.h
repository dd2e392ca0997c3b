// ATE and RPE: "Pose" in docs/protocols.md.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "metrics/geometry.h"

namespace endoeval {

inline constexpr std::array<size_t, 4> kRpeSteps = {1, 10, 20, 40};

// NaN where a sequence is too short for it.
struct TrajectoryError {
  double ate, ate_rmse, ate_registered;
  std::array<double, kRpeSteps.size()> rpe_translation, rpe_degrees;
};

// `predicted[i]` is null where frame i is not registered. With none registered, the camera is
// stationary.
TrajectoryError CompareTrajectories(std::span<const Pose> reference,
                                    std::span<const Pose* const> predicted);

// The predicted positions after the similarity transform that CompareTrajectories() fits.
std::vector<std::array<double, 3>> ComputeAlignedPositions(std::span<const Pose> reference,
                                                           std::span<const Pose* const> predicted);

}  // namespace endoeval
