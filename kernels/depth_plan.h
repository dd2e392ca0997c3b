// The per-frame steps of depth scoring that both back ends share: where to resample, how to
// bracket the median, and how the statistics of a frame become its alignment.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/depth.h"

namespace endoeval {

// Bilinear resizing along one axis: the output is w0 * input[first] + w1 * input[first + 1].
// At the far edge w1 is 0, and input[first + 1] does not exist.
struct alignas(16) Tap {
  int first;
  float w0, w1;
};

// Computed in integers, so that a centre that coincides with a source pixel gives weight 0 to its
// neighbour, whose value may be 1e9.
inline Tap ComputeResizeTap(int index, int source_length, int length) {
  const int64_t unit = int64_t{2} * length;
  const int64_t center = (int64_t{2} * index + 1) * source_length - length;
  if (center <= 0) return {0, 1, 0};
  if (center >= unit * (source_length - 1)) return {source_length - 1, 1, 0};
  const double fraction = static_cast<double>(center % unit) / static_cast<double>(unit);
  return {static_cast<int>(center / unit), static_cast<float>(1 - fraction),
          static_cast<float>(fraction)};
}

// The exact median is searched for in a bracket: two values from a sample of the frame. One pass
// counts the values below the bracket and gathers those within it. If the median is outside the
// bracket, the whole frame is searched.
inline constexpr int kMedianSampleCount = 2048;

// One pixel from each of kMedianSampleCount equal runs, at a hashed offset to avoid aliasing.
ENDOEVAL_SHARED int ComputeSamplePosition(int sample, int pixel_count) {
  uint32_t hash = static_cast<uint32_t>(sample) * 0x9E3779B1U;
  hash = (hash ^ (hash >> 15)) * 0x85EBCA77U;
  const uint64_t position = (static_cast<uint64_t>(sample) << 16) + (hash >> 16);
  return static_cast<int>((position * pixel_count / kMedianSampleCount) >> 16);
}

// The bracket extends from this rank in a sample of `count` values to the same rank from the top:
// `deviations` standard deviations on each side of the middle. Negative if `count` is too small.
ENDOEVAL_SHARED int ComputeBracketRank(int count, float deviations) {
  return count / 2 - 1 - static_cast<int>(deviations / 2 * sqrtf(static_cast<float>(count)));
}

// Maps a resized prediction v to u = (v - center) * gain + offset, which is the aligned depth or
// its inverse.
struct AlignmentTransform {
  float center = 0;
  float gain = 1;
  float offset = 0;
};

// The two values whose mean is the median. They are equal for an odd count.
struct MiddleValues {
  float lower, upper;

  double GetMedian() const { return (double{lower} + upper) / 2; }
};

ENDOEVAL_SHARED AlignmentTransform FitMedianTransform(MiddleValues middle, double reference_median,
                                                      bool is_inverse) {
  const double lower = middle.lower, upper = middle.upper;
  const double gain = is_inverse ? (1 / lower + 1 / upper) / 2 / reference_median
                                 : reference_median / ((lower + upper) / 2);
  return {0, static_cast<float>(gain), 0};
}

// The least-squares fit sums these about the previous round's centre and offset. The first of two
// rounds finds the means, so that the second has no cancellation.
enum FitTerm : int { kFitV, kFitTarget, kFitVV, kFitVTarget, kFitTermCount };
inline constexpr int kFitRoundCount = 2;

ENDOEVAL_SHARED AlignmentTransform RefineTransform(const AlignmentTransform& previous,
                                                   const double* sums, double count) {
  const double v = sums[kFitV] / count;
  const double target = sums[kFitTarget] / count;
  const double variance = sums[kFitVV] / count - v * v;
  // Resizing a constant leaves noise in the last bit, which must not be fitted.
  const double rounding_noise = 1.2e-7 * (previous.center + v);
  const double gain = variance > rounding_noise * rounding_noise
                          ? (sums[kFitVTarget] / count - v * target) / variance
                          : 0;
  const auto center = static_cast<float>(previous.center + v);
  const double rounding = center - (previous.center + v);
  return {center, static_cast<float>(gain),
          static_cast<float>(previous.offset + target + gain * rounding)};
}

}  // namespace endoeval
