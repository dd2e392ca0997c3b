// The rotation that matches imply: "Matching" in docs/protocols.md.
#pragma once

#include "metrics/geometry.h"

namespace endoeval {

// The five-point algorithm's minimum.
inline constexpr size_t kMinMatchCount = 5;

struct RotationEstimate {
  Quaternion rotation;
  int inlier_count;
};

// Returns nullopt if there are too few matches, or they are degenerate.
std::optional<RotationEstimate> EstimateRotation(std::span<const PixelPair> matches,
                                                 const Intrinsics& k);

}  // namespace endoeval
