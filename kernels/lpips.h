// The LPIPS kernel: "LPIPS" in docs/protocols.md.
#pragma once

#include "kernels/lpips_network.h"
#include "kernels/views.h"

namespace endoeval {

// The range of the network's input: [-1, 1] or [0, 1].
enum class LpipsRange { kSigned, kUnit };

// Pixels outside the mask are black in both images. The bits of the result depend only on the
// inputs and the device. Memory grows with the width of the images, but not with their height.
// REQUIRES: both sides are at least network.architecture->GetMinSide().
absl::StatusOr<double> ComputeLpips(const LpipsNetwork& network, const ViewPair& pair,
                                    LpipsRange range, const ExecutionContext& context);

}  // namespace endoeval
