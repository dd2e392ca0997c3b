// The GPU side of kernels/conversion.h, depth.h, lpips.h and views.h, which state the contracts.
// Every function returns after its work has finished. They are defined only if kHasCuda.
#pragma once

#include "kernels/conversion.h"
#include "kernels/depth.h"
#include "kernels/lpips.h"
#include "kernels/views.h"

namespace endoeval {

#ifdef ENDOEVAL_HAS_CUDA
constexpr bool kHasCuda = true;
#else
constexpr bool kHasCuda = false;
#endif

}  // namespace endoeval

namespace endoeval::cuda {

// The inputs of these two may be on either device.
absl::StatusOr<std::vector<DepthSums>> ScoreDepth(std::span<const DepthPair> pairs,
                                                  const DepthOptions& options,
                                                  const ExecutionContext& context);
absl::StatusOr<std::vector<ViewSums>> ScoreViews(std::span<const ViewPair> pairs,
                                                 const SsimOptions& options,
                                                 const ExecutionContext& context);

// Loads cuBLAS on first use, and returns false if it is not installed.
bool IsLpipsAvailable();
// `pair` may be on either device.
absl::StatusOr<double> ScoreLpips(const LpipsNetwork& network, const ViewPair& pair,
                                  LpipsRange range, const ExecutionContext& context);

// The inputs of the rest are on the GPU, and their results are allocated there.

absl::StatusOr<ImageView<float>> ConvertDepth(const TensorView& tensor, double scale,
                                              const ExecutionContext& context);
// Returns null if the range of the values is ambiguous.
absl::StatusOr<const uint8_t*> ConvertImage(const TensorView& tensor,
                                            const ExecutionContext& context);
absl::StatusOr<ImageView<uint8_t>> ConvertMask(const TensorView& tensor, const MaskOptions& options,
                                               const uint8_t* other_mask,
                                               const ExecutionContext& context);
absl::StatusOr<DepthReference> PrepareDepth(const ImageView<float>& depth, const uint8_t* mask,
                                            DepthRange range, const ExecutionContext& context);
absl::StatusOr<ImageView<uint8_t>> HalveImage(const ImageView<uint8_t>& image,
                                              const ExecutionContext& context);
absl::StatusOr<int64_t> CountMaskedPixels(const ImageView<uint8_t>& mask, const Rectangle& region,
                                          const ExecutionContext& context);

}  // namespace endoeval::cuda
