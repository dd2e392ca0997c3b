// Plain loops, which the compiler vectorises for each of Highway's targets.
#include "kernels/cpu/conversion.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "kernels/cpu/simd_target.h"
#include "kernels/cpu/threads.h"
#include "kernels/element_formulas.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conversion.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {
namespace {

// Copies `count` elements that are `stride` apart. Constant strides vectorise.
template <class T>
void GatherElements(const T* input, int64_t stride, int64_t count, T* HWY_RESTRICT output) {
  if (stride == 1) {
    std::copy_n(input, count, output);
  } else if (stride == 2) {
    for (int64_t i = 0; i < count; ++i) output[i] = input[2 * i];
  } else {
    for (int64_t i = 0; i < count; ++i) output[i] = input[stride * i];
  }
}

// Returns the elements of `tensor`, whose data is `input`, in row-major order.
template <class T>
const T* MakeContiguous(const T* input, const TensorView& tensor, Arena& arena) {
  if (tensor.IsContiguous()) return input;
  const Strides strides = tensor.GetStrides();
  const int64_t width = tensor.size.width, channel_count = tensor.channels;
  T* const output = arena.AllocateArray<T>(tensor.size.pixel_count() * channel_count);
  for (int64_t y = 0; y < tensor.size.height; ++y) {
    const T* input_row = input + y * strides.row;
    T* output_row = output + y * width * channel_count;
    if (channel_count == 1 || strides.column == channel_count * strides.channel) {
      GatherElements(input_row, channel_count == 1 ? strides.column : strides.channel,
                     width * channel_count, output_row);
      continue;
    }
    for (int64_t x = 0; x < width; ++x) {
      GatherElements(input_row + x * strides.column, strides.channel, channel_count,
                     output_row + x * channel_count);
    }
  }
  return output;
}

// Returns false if the first three channels differ at any pixel.
template <class T>
bool ScaleElements(const T* input, size_t pixel_count, size_t channel_count, double scale,
                   float* HWY_RESTRICT output) {
  if (channel_count == 1 && scale == 1) {
    for (size_t i = 0; i < pixel_count; ++i)
      output[i] = static_cast<float>(DecodeElement(input[i]));
    return true;
  }
  if (channel_count == 1) {
    for (size_t i = 0; i < pixel_count; ++i) output[i] = ScaleElement(input[i], scale);
    return true;
  }
  for (size_t i = 0; i < pixel_count; ++i, input += channel_count) {
    const auto value = DecodeElement(input[0]);
    for (size_t c = 1; channel_count >= 3 && c < 3; ++c) {
      const auto other = DecodeElement(input[c]);
      if (other != value && !(std::isnan(value) && std::isnan(other))) return false;
    }
    output[i] = ScaleElement(input[0], scale);
  }
  return true;
}

// True if X / Z increases along the rows, as it does for the points that a camera sees and for no
// colour picture. Compares pixels `step` apart, because reprojected points jitter.
template <class T>
bool IsPointMap(const T* input, const TensorView& tensor) {
  const int step = std::clamp(tensor.size.width / 32, 1, 8);
  int64_t pair_count = 0, increase_count = 0;
  for (size_t y = 0; y < static_cast<size_t>(tensor.size.height); y += step) {
    double previous_slope = NAN;
    for (int x = 0; x < tensor.size.width; x += step) {
      const T* point = input + (y * tensor.size.width + x) * tensor.channels;
      const double slope = static_cast<double>(DecodeElement(point[0])) / DecodeElement(point[2]);
      if (!std::isfinite(slope)) continue;
      // A camera's field of view spans at least a tenth of a radian, and less than 160 degrees.
      const double increase = (slope - previous_slope) * tensor.size.width / step;
      pair_count += !std::isnan(previous_slope);
      increase_count += increase > 0.1 && std::abs(slope) < 6;
      previous_slope = slope;
    }
  }
  return 10 * increase_count >= 9 * pair_count;
}

// Returns non-zero if the range of any element is ambiguous.
template <class T>
HWY_NOINLINE uint32_t QuantizeElements(const T* input, size_t count, uint8_t* HWY_RESTRICT output) {
  uint32_t is_ambiguous = 0;
  for (size_t i = 0; i < count; ++i) output[i] = QuantizeElement(input[i], is_ambiguous);
  return is_ambiguous;
}

template <int kStride, class T>
HWY_INLINE void InterleavePlanes(const T* planes, int64_t plane_stride, int64_t width,
                                 T* HWY_RESTRICT output) {
  for (int64_t x = 0; x < width; ++x) {
    for (int c = 0; c < 3; ++c) output[3 * x + c] = planes[c * plane_stride + kStride * x];
  }
}

constexpr size_t kScratchBytesPerColumn = 16;

// Converts one row at a time, so that the intermediate rows stay in the first-level cache.
// `scratch` has kScratchBytesPerColumn for each column.
template <class T>
bool QuantizeImage(const T* input, const TensorView& tensor, void* scratch, uint8_t* output) {
  const Strides strides = tensor.GetStrides();
  const int64_t width = tensor.size.width;
  const int64_t channel_stride = tensor.channels < 3 ? 0 : strides.channel;
  const int plane_count = channel_stride == 0 ? 1 : 3;
  auto* samples = static_cast<T*>(scratch);
  auto* planes = reinterpret_cast<uint8_t*>(samples + width);
  uint32_t is_ambiguous = 0;
  for (int y = 0; y < tensor.size.height; ++y, input += strides.row, output += 3 * width) {
    if (channel_stride == 1 && strides.column == 3) {
      is_ambiguous |= QuantizeElements(input, 3 * width, output);
      continue;
    }
    if constexpr (std::is_same_v<T, uint8_t>) {
      if (strides.column == 4 && channel_stride == 1) {  // RGBA.
        InterleavePlanes<4>(input, 1, width, output);
        continue;
      }
    }
    for (int c = 0; c < plane_count; ++c) {
      const T* plane = input + c * channel_stride;
      if (strides.column != 1)
        GatherElements(std::exchange(plane, samples), strides.column, width, samples);
      is_ambiguous |= QuantizeElements(plane, width, planes + c * width);
    }
    InterleavePlanes<1>(planes, plane_count == 1 ? 0 : width, width, output);
  }
  return is_ambiguous == 0;
}

// Returns the channel that holds a mask's values, or -1 if the mask is a colour image.
template <class T>
int FindMaskChannel(const T* input, size_t pixel_count, size_t channel_count, double tolerance) {
  const size_t green = channel_count < 3 ? 0 : 1, alpha = channel_count - 1;
  uint32_t color_varies = 0, alpha_varies = 0, has_color = 0;
  for (const T* pixel = input; pixel < input + pixel_count * channel_count;
       pixel += channel_count) {
    for (const size_t c : {size_t{0}, green, 2 * green}) {
      color_varies |= DecodeElement(pixel[c]) != DecodeElement(input[c]);
      has_color |= std::abs(static_cast<float>(DecodeElement(pixel[c])) -
                            static_cast<float>(DecodeElement(pixel[green]))) > tolerance;
    }
    alpha_varies |= DecodeElement(pixel[alpha]) != DecodeElement(input[alpha]);
  }
  // A fully transparent frame of an alpha mask sets no pixel.
  if (channel_count % 2 == 0 && !color_varies && (alpha_varies || DecodeElement(input[alpha]) == 0))
    return static_cast<int>(alpha);
  return has_color ? -1 : static_cast<int>(green);
}

template <class T>
void ThresholdElements(const T* input, size_t count, size_t stride, double threshold, bool excludes,
                       uint8_t* HWY_RESTRICT output) {
  if (std::is_same_v<T, uint8_t> && stride == 1 && threshold >= 0 && threshold < 255) {
    const auto level = static_cast<uint8_t>(threshold);
    for (size_t i = 0; i < count; ++i) output[i] = (DecodeElement(input[i]) > level) != excludes;
    return;
  }
  for (size_t i = 0; i < count; ++i)
    output[i] = (DecodeElement(input[i * stride]) > threshold) != excludes;
}

}  // namespace

const float* ConvertDepth(const TensorView& tensor, double scale, Arena& arena) {
  const size_t pixel_count = tensor.size.pixel_count();
  auto* output = arena.AllocateArray<float>(pixel_count);
  const Arena::Scope scope(arena);
  return VisitElements(tensor, [&](const auto* data) HWY_ATTR -> const float* {
    const auto* input = MakeContiguous(data, tensor, arena);
    if (ScaleElements(input, pixel_count, tensor.channels, scale, output)) return output;
    if (!IsFloatingPoint(tensor.element_type) || !IsPointMap(input, tensor)) return nullptr;
    for (size_t i = 0; i < pixel_count; ++i)
      output[i] = ScaleElement(input[i * tensor.channels + 2], scale);
    return output;
  });
}

const uint8_t* ConvertImage(const TensorView& tensor, Arena& arena, int thread_count) {
  const auto [width, height] = tensor.size;
  auto* output = arena.AllocateArray<uint8_t>(3 * tensor.size.pixel_count());
  const Arena::Scope scope(arena);
  auto* scratch = arena.AllocateArray<uint8_t>(kScratchBytesPerColumn * width * thread_count);
  std::atomic<bool> is_ambiguous = false;
  RunInParallel(thread_count, thread_count, [&](size_t part, int /*thread_index*/) HWY_ATTR {
    const auto top = static_cast<int>(part * height / thread_count),
               bottom = static_cast<int>((part + 1) * height / thread_count);
    const TensorView rows = SliceTensor(tensor, {0, top, {width, bottom - top}});
    VisitElements(rows, [&](const auto* data) HWY_ATTR {
      if (!QuantizeImage(data, rows, scratch + kScratchBytesPerColumn * width * part,
                         output + size_t{3} * width * top))
        is_ambiguous = true;
    });
  });
  return is_ambiguous ? nullptr : output;
}

const uint8_t* ConvertMask(const TensorView& tensor, const MaskOptions& options,
                           const uint8_t* other_mask, Arena& arena) {
  const size_t pixel_count = tensor.size.pixel_count();
  auto* HWY_RESTRICT output = arena.AllocateArray<uint8_t>(pixel_count);
  const Arena::Scope scope(arena);
  const bool is_grey = VisitElements(tensor, [&](const auto* data) HWY_ATTR {
    const auto* input = MakeContiguous(data, tensor, arena);
    const int channel = tensor.channels == 1 ? 0
                                             : FindMaskChannel(input, pixel_count, tensor.channels,
                                                               options.channel_tolerance);
    if (channel < 0) return false;
    ThresholdElements(input + channel, pixel_count, tensor.channels, options.threshold,
                      options.excludes, output);
    return true;
  });
  if (!is_grey) return nullptr;
  if (other_mask != nullptr) {
    for (size_t i = 0; i < pixel_count; ++i) output[i] &= other_mask[i];
  }
  return output;
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace endoeval::cpu {

const float* ConvertDepth(const TensorView& tensor, double scale, Arena& arena) {
  return ENDOEVAL_DISPATCH(ConvertDepth)(tensor, scale, arena);
}

const uint8_t* ConvertImage(const TensorView& tensor, Arena& arena, int thread_count) {
  return ENDOEVAL_DISPATCH(ConvertImage)(tensor, arena, thread_count);
}

const uint8_t* ConvertMask(const TensorView& tensor, const MaskOptions& options,
                           const uint8_t* other_mask, Arena& arena) {
  return ENDOEVAL_DISPATCH(ConvertMask)(tensor, options, other_mask, arena);
}

}  // namespace endoeval::cpu
#endif
