// One depth pair as the kernels see it, and how they read its pixels.
#pragma once

#include <type_traits>

#include "kernels/cuda/formulas.cuh"

namespace endoeval::cuda {

// All pointers are 16-byte aligned device pointers.
struct DepthJob {
  const float* reference;
  const uint32_t* valid_bits;  // One for each pixel, so that the median need not read `reference`.
  const float* prediction;
  // If the prediction is resized: its limited rows, stretched to `width`. Row y of the result
  // blends stretched rows row_taps[y].first and row_taps[y].first + 1. Otherwise null.
  const float* stretched_rows;
  const Tap* row_taps;
  int width, pixel_count;
  int prediction_pixel_count;
  int valid_pixel_count;
  double reference_median;
};

// Four consecutive values, the first at a multiple of four.
struct Quad {
  float values[4];
};

// Calls visit(std::true_type()) if the pixels below `end` can be read with 16-byte loads and no
// bounds checks, and otherwise visit(std::false_type()). The tag selects an overload below.
template <bool kResized, class Visit>
__device__ __forceinline__ void DispatchOnAlignment(const DepthJob& job, int end, Visit visit) {
  if (end <= job.pixel_count && (!kResized || job.width % 4 == 0)) {
    visit(std::true_type());
  } else {
    visit(std::false_type());
  }
}

__device__ __forceinline__ Quad LoadQuad(std::true_type /*vectorized*/, const float* values,
                                         int index, int /*count*/ = 0, float /*padding*/ = 0) {
  const float4 quad = __ldg(reinterpret_cast<const float4*>(values + index));
  return {{quad.x, quad.y, quad.z, quad.w}};
}

// From index `count` on, the values are `padding`.
__device__ __forceinline__ Quad LoadQuad(std::false_type /*vectorized*/, const float* values,
                                         int index, int count, float padding) {
  Quad quad;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    quad.values[i] = index + i < count ? __ldg(values + index + i) : padding;
  return quad;
}

// The validity bits from `pixel` to the end of its word, lowest first.
__device__ __forceinline__ uint32_t LoadValidBits(const DepthJob& job, unsigned pixel) {
  return __ldg(job.valid_bits + pixel / 32) >> (pixel % 32);
}

__device__ __forceinline__ float LoadResizedValue(const DepthJob& job, unsigned pixel) {
  const Tap tap = job.row_taps[pixel / job.width];
  const float* upper = job.stretched_rows + (tap.first * job.width + pixel % job.width);
  return BlendLinear(__ldg(upper), tap.w0, __ldg(upper + job.width), tap.w1);
}

// Four predicted values at the reference's size, which are limited only if kResized. Past the end
// of the frame they are 1.
template <bool kResized, class Vectorized>
__device__ __forceinline__ Quad LoadPredictionQuad(Vectorized vectorized, const DepthJob& job,
                                                   int pixel) {
  Quad quad;
  if constexpr (!kResized) {
    quad = LoadQuad(vectorized, job.prediction, pixel, job.pixel_count, 1);
  } else if constexpr (Vectorized::value) {
    const auto y = static_cast<int>(static_cast<unsigned>(pixel) / job.width);
    const Tap tap = job.row_taps[y];
    const int index = pixel + (tap.first - y) * job.width;
    const Quad upper = LoadQuad(vectorized, job.stretched_rows, index);
    const Quad lower = LoadQuad(vectorized, job.stretched_rows, index + job.width);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      quad.values[i] = BlendLinear(upper.values[i], tap.w0, lower.values[i], tap.w1);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      quad.values[i] = pixel + i < job.pixel_count ? LoadResizedValue(job, pixel + i) : 1;
  }
  return quad;
}

}  // namespace endoeval::cuda
