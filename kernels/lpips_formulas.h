// The steps of LPIPS around its convolutions, for both back ends. Features are stored by row,
// column and channel.
#pragma once

#include <cmath>

#include "kernels/lpips.h"

namespace endoeval {

// Returns input `channel` of the network for the pixel at `rgb`.
ENDOEVAL_SHARED float NormalizeLpipsInput(const uint8_t* rgb, int channel, bool is_scored,
                                          LpipsRange range) {
  const float shift = channel == 0 ? -0.030F : (channel == 1 ? -0.088F : -0.188F);
  const float scale = channel == 0 ? 0.458F : (channel == 1 ? 0.448F : 0.450F);
  const float value = is_scored ? static_cast<float>(rgb[channel]) / 255 : 0;
  return ((range == LpipsRange::kSigned ? 2 * value - 1 : value) - shift) / scale;
}

// The maximum of the window whose first value is at `window`. Inputs follow a ReLU, so are at least
// 0.
template <int kSize>
ENDOEVAL_SHARED float PoolWindow(const float* window, ptrdiff_t row_size, ptrdiff_t channel_count) {
  float max_value = 0;
  for (int y = 0; y < kSize; ++y) {
    for (int x = 0; x < kSize; ++x) {
      const float value = window[y * row_size + x * channel_count];
      max_value = value > max_value ? value : max_value;
    }
  }
  return max_value;
}

// Sums get_term(channel) in 16 interleaved partial sums: a fixed order that vectorises.
// REQUIRES: `channel_count` is a multiple of 16.
template <class GetTerm>
ENDOEVAL_SHARED float SumChannels(int channel_count, GetTerm get_term) {
  constexpr int kSumCount = 16;
  float sums[kSumCount] = {};
  for (int channel = 0; channel < channel_count; channel += kSumCount) {
    for (int i = 0; i < kSumCount; ++i) sums[i] += get_term(channel + i);
  }
  float total = 0;
  for (const float sum : sums) total += sum;
  return total;
}

// The weighted squared distance between one pixel's features `a` and `b`, each at unit length.
ENDOEVAL_SHARED float ComputeFeatureDistance(const float* a, const float* b, const float* weights,
                                             int channel_count) {
  const float a_gain =
      1 / (sqrtf(SumChannels(channel_count, [=](int c) { return a[c] * a[c]; })) + 1e-10F);
  const float b_gain =
      1 / (sqrtf(SumChannels(channel_count, [=](int c) { return b[c] * b[c]; })) + 1e-10F);
  return SumChannels(channel_count, [=](int c) {
    const float difference = a[c] * a_gain - b[c] * b_gain;
    return difference * difference * weights[c];
  });
}

}  // namespace endoeval
