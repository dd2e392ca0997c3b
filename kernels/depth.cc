#include "kernels/depth.h"

#include "kernels/cpu/depth.h"
#include "kernels/cuda/kernels.h"

namespace endoeval {

absl::StatusOr<DepthReference> PrepareDepthReference(const ImageView<float>& depth,
                                                     const ImageView<uint8_t>& mask,
                                                     DepthRange range,
                                                     const ExecutionContext& context) {
  if constexpr (kHasCuda) {
    if (depth.device == Device::kCuda) return cuda::PrepareDepth(depth, mask.data, range, context);
  }
  return cpu::PrepareDepth(depth, mask.data, range, context.arena());
}

absl::StatusOr<std::vector<DepthSums>> ComputeDepthSums(std::span<const DepthPair> pairs,
                                                        const DepthOptions& options,
                                                        const ExecutionContext& context) {
  if constexpr (kHasCuda) {
    if (context.gpu() != nullptr) return cuda::ScoreDepth(pairs, options, context);
  }
  std::vector<DepthSums> sums;
  for (const DepthPair& pair : pairs)
    sums.push_back(cpu::ScoreDepth(pair, options, context.arena()));
  return sums;
}

}  // namespace endoeval
