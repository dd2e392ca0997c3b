// What the diagnoses of depth maps and images share.
#pragma once

#include <ranges>

#include "kernels/depth_plan.h"
#include "metrics/metric.h"

namespace endoeval {

// The indices of about 160 pixels spread over a frame of `size`.
inline auto SamplePixels(Size size) {
  // With a power of two, all samples would lie in the same few columns.
  constexpr int kStride = 13;
  return std::views::iota(0, kMedianSampleCount) | std::views::stride(kStride) |
         std::views::transform([size](int sample) -> size_t {
           return ComputeSamplePosition(sample, static_cast<int>(size.pixel_count()));
         });
}

// True if under 1% of the pixels are valid.
inline bool IsSparse(const PreparedFrame& reference) {
  return reference.valid_count * 100 < static_cast<int64_t>(reference.size.pixel_count());
}

}  // namespace endoeval
