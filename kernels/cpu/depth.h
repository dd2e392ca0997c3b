// The host side of kernels/depth.h: one core, in the widest SIMD target that it supports.
#pragma once

#include "kernels/depth.h"

namespace endoeval::cpu {

// `mask` may be null. The result is allocated in `arena`.
DepthReference PrepareDepth(const ImageView<float>& depth, const uint8_t* mask, DepthRange range,
                            Arena& arena);

DepthSums ScoreDepth(const DepthPair& pair, const DepthOptions& options, Arena& arena);

// Returns the prediction as ScoreDepth() compares it: resized, aligned and clamped.
const float* ComputeAlignedDepth(const DepthPair& pair, const DepthOptions& options, Arena& arena);

}  // namespace endoeval::cpu
