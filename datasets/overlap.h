// The part of Endoscope 1's view that Endoscope 2 also sees: "Overlap" in docs/protocols.md.
#pragma once

#include <vector>

#include "datasets/rig.h"

namespace endoeval {

enum class OverlapKind { kGeometric, kBaseline };

struct OverlapInputs {
  ImageView<float> depth;  // Endoscope 2's, in mm.
  Intrinsics intrinsics;
  Pose first_to_second;
  Size image_size;  // The size to which the intrinsics refer.
  Size scored_size;
};

// 1 inside and 0 outside, at the scored size.
absl::StatusOr<std::vector<uint8_t>> ComputeOverlapMask(const OverlapInputs& inputs,
                                                        OverlapKind kind);

// The indices of one point's pixels in the images of Endoscopes 1 and 2.
using PixelCorrespondence = std::array<int, 2>;

// One for each pixel of the depth map that Endoscope 1 sees.
std::vector<PixelCorrespondence> ComputeCorrespondences(const OverlapInputs& inputs);

// Reads a sequence in one of iMED's layouts. The depth map is allocated in `arena`.
absl::StatusOr<OverlapInputs> ReadOverlapInputs(const std::filesystem::path& sequence,
                                                LayoutKind layout, Size image_size,
                                                Size scored_size, Arena& arena);

}  // namespace endoeval
