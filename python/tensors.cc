#include "python/tensors.h"

#include "io/npy_header.h"

namespace endoeval::python {
namespace {

namespace nb = nanobind;

constexpr size_t kMaxBatchSize = 1'000'000;

absl::StatusOr<ElementType> GetElementType(nb::dlpack::dtype dtype) {
  using enum nb::dlpack::dtype_code;
  using enum ElementType;
  constexpr struct {
    nb::dlpack::dtype_code code;
    int bit_count;
    ElementType element_type;
  } kTypes[] = {{Bool, 8, kUint8},      {UInt, 8, kUint8},     {Int, 8, kInt8},
                {UInt, 16, kUint16},    {Int, 16, kInt16},     {UInt, 32, kUint32},
                {Int, 32, kInt32},      {UInt, 64, kUint64},   {Int, 64, kInt64},
                {Float, 16, kFloat16},  {Float, 32, kFloat32}, {Float, 64, kFloat64},
                {Bfloat, 16, kBfloat16}};
  for (const auto& [code, bit_count, element_type] : kTypes) {
    if (dtype == nb::dlpack::dtype{std::to_underlying(code), static_cast<uint8_t>(bit_count), 1})
      return element_type;
  }
  return MakeInputError("expected bool, integer, float16, bfloat16, float32 or float64 elements");
}

absl::StatusOr<Device> GetDevice(const Array& array, std::optional<int>& gpu_index) {
  const int type = array.device_type();
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Device::kHost;
  if (type != nb::device::cuda::value && type != nb::device::cuda_managed::value)
    return MakeInputError("expected CPU or CUDA memory, got DLPack device type ", type);
  if (gpu_index && *gpu_index != array.device_id())
    return MakeInputError("expected all tensors on GPU ", *gpu_index, ", got one on GPU ",
                          array.device_id());
  gpu_index = array.device_id();
  return Device::kCuda;
}

// Unlike in a file, an axis of length 1 is never dropped: a short last batch must be read as the
// others are.
absl::StatusOr<NpyAxes> IdentifyArrayAxes(const Array& array, Content content) {
  std::vector<NpyAxis> axes(array.ndim());
  std::vector<uint64_t> shape(array.ndim());
  for (size_t i = 0; i < array.ndim(); ++i) {
    shape[i] = array.shape(i);
    axes[i] = {shape[i], static_cast<uint64_t>(array.stride(i))};
  }
  const auto is_channel_axis = [&](size_t axis) {
    return shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4;
  };
  const bool is_image = content == Content::kImage;
  if (axes.size() == 2) return NpyAxes{{}, axes[0], axes[1], {}};
  if (axes.size() == 3 && is_channel_axis(2) && shape[0] > 4)
    return NpyAxes{{}, axes[0], axes[1], axes[2]};
  if (axes.size() == 3 && !is_image) return NpyAxes{axes[0], axes[1], axes[2], {}};
  if (axes.size() == 3 && is_channel_axis(0) && !is_channel_axis(2))
    return NpyAxes{{}, axes[1], axes[2], axes[0]};
  if (axes.size() == 4 && is_channel_axis(1) != is_channel_axis(3)) {
    return is_channel_axis(3) ? NpyAxes{axes[0], axes[1], axes[2], axes[3]}
                              : NpyAxes{axes[0], axes[2], axes[3], axes[1]};
  }
  return MakeInputError(
      "expected ", is_image ? "" : "NxHxW, ",
      "NxCxHxW, NxHxWxC or one frame, with 1, 3 or 4 channels and sides above 4; got shape ",
      FormatShape(shape));
}

}  // namespace

absl::StatusOr<std::vector<TensorView>> SplitIntoFrames(const std::vector<Array>& arrays,
                                                        Content content,
                                                        std::optional<int>& gpu_index) {
  std::vector<TensorView> frames;
  for (const Array& array : arrays) {
    ASSIGN_OR_RETURN(const ElementType element_type, GetElementType(array.dtype()));
    ASSIGN_OR_RETURN(const Device device, GetDevice(array, gpu_index));
    ASSIGN_OR_RETURN(const NpyAxes axes, IdentifyArrayAxes(array, content));
    ASSIGN_OR_RETURN(const Size size, ValidateSize(axes.column.length, axes.row.length));
    if (frames.size() + axes.frame.length > kMaxBatchSize)
      return MakeInputError("the batch exceeds the maximum of ", kMaxBatchSize, " frames");
    // The casts restore negative strides.
    const Strides strides{static_cast<int64_t>(axes.row.stride),
                          static_cast<int64_t>(axes.column.stride),
                          static_cast<int64_t>(axes.channel.stride)};
    for (uint64_t frame = 0; frame < axes.frame.length; ++frame) {
      const auto offset = static_cast<int64_t>(frame * axes.frame.stride * array.itemsize());
      frames.push_back({static_cast<const std::byte*>(array.data()) + offset, element_type, size,
                        static_cast<int>(axes.channel.length), strides, device});
    }
  }
  return frames;
}

}  // namespace endoeval::python
