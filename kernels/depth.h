// The depth kernels: "Depth" in docs/protocols.md.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/status.h"
#include "kernels/execution_context.h"

namespace endoeval {

enum class Alignment { kMedian, kNone, kScaleShift };

struct DepthOptions {
  Alignment alignment = Alignment::kMedian;
  bool is_inverse = false;  // The prediction holds 1 / depth.
  float clamp_min = 0;
  float clamp_max = 0;
};

// A reference depth is valid strictly between `min` and `max`, which are positive.
struct DepthRange {
  float min, max;

  // Compared as float: iMED's reference generator clips to 0.002f, which exceeds the double 0.002.
  ENDOEVAL_SHARED uint32_t Contains(float depth) const {
    return uint32_t{depth > min} & uint32_t{depth < max};
  }
};

struct DepthReference {
  ImageView<float> depth;         // Positive where valid, 0 elsewhere.
  int64_t valid_pixel_count = 0;  // If it is 0, only DepthSums::limited_count is computed.
  double median = 0;
};

struct DepthPair {
  DepthReference reference;
  ImageView<float> prediction;  // Of any size, with any values.
};

// The terms that are summed over valid pixels, for prediction p and reference g.
enum DepthTerm : int {
  kAbsoluteRelative,  // |p - g| / g
  kSquaredRelative,   // (p - g)^2 / g
  kSquared,           // (p - g)^2
  kSquaredLog,        // (ln p - ln g)^2
  kBeyond1,           // 1 unless max(p / g, g / p) < 1.25
  kBeyond2,           // ... < 1.25^2
  kBeyond3,           // ... < 1.25^3
  kDepthTermCount,
};

struct DepthSums {
  std::array<double, kDepthTermCount> terms = {};
  int64_t limited_count = 0;  // Predicted values that were NaN or out of range, at any pixel.
};

// Zeroes the pixels of `depth` that are outside `range` or 0 in `mask`, and computes the count and
// median of the others. The result is allocated in `context`, on the device of `depth`.
// REQUIRES: mask.data is null, or `mask` has the size and device of `depth`.
absl::StatusOr<DepthReference> PrepareDepthReference(const ImageView<float>& depth,
                                                     const ImageView<uint8_t>& mask,
                                                     DepthRange range,
                                                     const ExecutionContext& context);

// Returns one entry for each pair, whose bits do not depend on the other pairs.
absl::StatusOr<std::vector<DepthSums>> ComputeDepthSums(std::span<const DepthPair> pairs,
                                                        const DepthOptions& options,
                                                        const ExecutionContext& context);

}  // namespace endoeval
