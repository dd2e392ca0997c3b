// The host side of kernels/views.h: one core, in the widest SIMD target that it supports.
#pragma once

#include "kernels/views.h"

namespace endoeval::cpu {

int64_t CountMaskedPixels(const ImageView<uint8_t>& mask, const Rectangle& region);

ViewSums ScoreViews(const ViewPair& pair, const SsimOptions& options, Arena& arena,
                    int thread_count);

}  // namespace endoeval::cpu
