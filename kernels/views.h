// The image kernels: "Views" in docs/protocols.md. Images are interleaved RGB. A mask is 1 where a
// pixel is scored and 0 elsewhere; one whose `data` is null scores every pixel.
#pragma once

#include <span>
#include <vector>

#include "base/status.h"
#include "kernels/execution_context.h"

namespace endoeval {

struct SsimOptions {
  float epsilon = 0;  // Added to the denominator, for images in [0, 1].
  int border = 0;     // The width of the margin that the SSIM sum excludes.
};

// All three have the same size.
struct ViewPair {
  ImageView<uint8_t> reference, prediction, mask;
};

// Over the masked pixels and all three channels.
struct ViewSums {
  double squared_error = 0;  // In 8-bit levels; exact.
  double ssim = 0;
};

// Returns one entry for each pair, whose bits do not depend on the other pairs.
absl::StatusOr<std::vector<ViewSums>> ComputeViewSums(std::span<const ViewPair> pairs,
                                                      const SsimOptions& options,
                                                      const ExecutionContext& context);

// Counts the scored pixels that are at least `border` pixels inside the image.
absl::StatusOr<int64_t> CountScoredPixels(const ImageView<uint8_t>& mask, int border,
                                          const ExecutionContext& context);

// Halving as in Pillow's bilinear filter, which differs from cv::resize: taps 1, 3, 3, 1 along
// rows, rounded to 8 bits, then down columns. The result is allocated in `context`, on the device
// of `image`. REQUIRES: the width and height are even.
absl::StatusOr<ImageView<uint8_t>> DownscaleImage(const ImageView<uint8_t>& image,
                                                  const ExecutionContext& context);

// One output of that filter, from the sums of its two inner taps and of the `outer_count` outer
// taps that are within the image.
ENDOEVAL_SHARED uint8_t ComputeHalvedSample(int inner_sum, int outer_sum, int outer_count) {
  const auto weight = static_cast<uint16_t>(6 + outer_count);
  return static_cast<uint16_t>(3 * inner_sum + outer_sum + weight / 2) / weight;
}

// As DownscaleImage(), for a mask: selects pixel 2i + 1 along both axes.
absl::StatusOr<ImageView<uint8_t>> DownscaleMask(const ImageView<uint8_t>& mask,
                                                 const ExecutionContext& context);

}  // namespace endoeval
