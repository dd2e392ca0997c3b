#include "kernels/views.h"

#include <algorithm>

#include "kernels/conversion.h"
#include "kernels/cpu/halve.h"
#include "kernels/cpu/threads.h"
#include "kernels/cpu/views.h"
#include "kernels/cuda/kernels.h"

namespace endoeval {

absl::StatusOr<std::vector<ViewSums>> ComputeViewSums(std::span<const ViewPair> pairs,
                                                      const SsimOptions& options,
                                                      const ExecutionContext& context) {
  if constexpr (kHasCuda) {
    if (context.gpu() != nullptr) return cuda::ScoreViews(pairs, options, context);
  }
  std::vector<ViewSums> sums;
  for (const ViewPair& pair : pairs)
    sums.push_back(cpu::ScoreViews(pair, options, context.arena(),
                                   cpu::LimitThreadCount(context, pair.reference.size)));
  return sums;
}

absl::StatusOr<int64_t> CountScoredPixels(const ImageView<uint8_t>& mask, int border,
                                          [[maybe_unused]] const ExecutionContext& context) {
  const Rectangle region{
      border,
      border,
      {std::max(0, mask.size.width - 2 * border), std::max(0, mask.size.height - 2 * border)}};
  if (mask.data == nullptr || region.size.pixel_count() == 0)
    return static_cast<int64_t>(region.size.pixel_count());
  if constexpr (kHasCuda) {
    if (mask.device == Device::kCuda) return cuda::CountMaskedPixels(mask, region, context);
  }
  return cpu::CountMaskedPixels(mask, region);
}

absl::StatusOr<ImageView<uint8_t>> DownscaleImage(const ImageView<uint8_t>& image,
                                                  const ExecutionContext& context) {
  if constexpr (kHasCuda) {
    if (image.device == Device::kCuda) return cuda::HalveImage(image, context);
  }
  return cpu::HalveImage(image, context.arena());
}

absl::StatusOr<ImageView<uint8_t>> DownscaleMask(const ImageView<uint8_t>& mask,
                                                 const ExecutionContext& context) {
  const Size half_size{mask.size.width / 2, mask.size.height / 2};
  if (mask.data == nullptr) return ImageView<uint8_t>{nullptr, half_size};
  return ConvertToMask(SliceTensor(MakeTensorView(mask), {1, 1, half_size}, 2), {}, {}, context);
}

}  // namespace endoeval
