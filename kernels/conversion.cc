#include "kernels/conversion.h"

#include "kernels/cpu/conversion.h"
#include "kernels/cpu/threads.h"
#include "kernels/cuda/kernels.h"

namespace endoeval {
namespace {

absl::Status CheckDeviceChannelCount(const TensorView& tensor) {
  if (tensor.device == Device::kHost || tensor.channels == 1) return absl::OkStatus();
  return MakeInputError("expected 1 channel in a GPU tensor, got ", tensor.channels);
}

// Returns null if the range of the values is ambiguous.
absl::StatusOr<const uint8_t*> ConvertToLevels(const TensorView& tensor,
                                               const ExecutionContext& context) {
  if (tensor.element_type == ElementType::kUint8 && tensor.channels == 3 && tensor.IsContiguous())
    return static_cast<const uint8_t*>(tensor.data);
  if constexpr (kHasCuda) {
    if (tensor.device == Device::kCuda) return cuda::ConvertImage(tensor, context);
  }
  return cpu::ConvertImage(tensor, context.arena(), cpu::LimitThreadCount(context, tensor.size));
}

}  // namespace

absl::StatusOr<ImageView<float>> ConvertToDepth(const TensorView& tensor, double scale,
                                                const ExecutionContext& context) {
  RETURN_IF_ERROR(CheckDeviceChannelCount(tensor));
  if (tensor.element_type == ElementType::kFloat32 && tensor.channels == 1 && scale == 1 &&
      tensor.IsContiguous() &&
      (tensor.device == Device::kHost || reinterpret_cast<uintptr_t>(tensor.data) % 16 == 0))
    return ImageView<float>{static_cast<const float*>(tensor.data), tensor.size, {}, tensor.device};
  if constexpr (kHasCuda) {
    if (tensor.device == Device::kCuda) return cuda::ConvertDepth(tensor, scale, context);
  }
  const float* depth = cpu::ConvertDepth(tensor, scale, context.arena());
  if (depth != nullptr) return ImageView<float>{depth, tensor.size};
  return MakeInputError(
      "expected depth values or X, Y, Z points, got a colour picture; save the values as .npy or "
      "as a 16-bit grey PNG");
}

absl::StatusOr<ImageView<uint8_t>> ConvertToImage(const TensorView& tensor,
                                                  const ExecutionContext& context) {
  ASSIGN_OR_RETURN(const uint8_t* levels, ConvertToLevels(tensor, context));
  if (levels != nullptr) return ImageView<uint8_t>{levels, tensor.size, {}, tensor.device};
  return MakeInputError(
      "ambiguous value range: ",
      IsFloatingPoint(tensor.element_type)
          ? "values are NaN, above 2 or below -0.5; use floats in [0, 1], or uint8"
          : "integers are outside [0, 255]; use uint8 or uint16");
}

absl::StatusOr<ImageView<uint8_t>> ConvertToMask(const TensorView& tensor,
                                                 const MaskOptions& options,
                                                 const ImageView<uint8_t>& other_mask,
                                                 const ExecutionContext& context) {
  RETURN_IF_ERROR(CheckDeviceChannelCount(tensor));
  if constexpr (kHasCuda) {
    if (tensor.device == Device::kCuda)
      return cuda::ConvertMask(tensor, options, other_mask.data, context);
  }
  const uint8_t* mask = cpu::ConvertMask(tensor, options, other_mask.data, context.arena());
  if (mask != nullptr) return ImageView<uint8_t>{mask, tensor.size};
  return MakeInputError("expected a grey mask, got a colour image; save it in black and white");
}

}  // namespace endoeval
