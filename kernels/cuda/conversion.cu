// Element-wise work on tensors that are already on the GPU: one thread for each output element.
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/reduce.cuh"
#include "kernels/element_formulas.h"

namespace endoeval::cuda {
namespace {

template <class T>
struct TensorReader {
  TensorReader(const T* data, const TensorView& tensor)
      : data(data), strides(tensor.GetStrides()), width(tensor.size.width) {
    if (tensor.channels < 3) strides.channel = 0;
  }

  __device__ T Load(unsigned pixel, unsigned channel = 0) const {
    return data[pixel / width * strides.row + pixel % width * strides.column +
                channel * strides.channel];
  }

  const T* data;
  Strides strides;
  unsigned width;
};

template <class T>
struct ScalePixel {
  TensorReader<T> input;
  double scale;
  __device__ float operator()(ptrdiff_t pixel) const {
    if (scale == 1) return static_cast<float>(DecodeElement(input.Load(pixel)));
    return ScaleElement(input.Load(pixel), scale);
  }
};

// Returns true if the sample's range is ambiguous.
template <class T>
struct QuantizeSample {
  TensorReader<T> input;
  uint8_t* output;
  __device__ bool operator()(int sample) const {
    uint32_t is_ambiguous = 0;
    output[sample] = QuantizeElement(input.Load(sample / 3, sample % 3), is_ambiguous);
    return is_ambiguous != 0;
  }
};

template <class T>
struct ThresholdPixel {
  TensorReader<T> input;
  MaskOptions options;
  const uint8_t* other_mask;
  __device__ uint8_t operator()(ptrdiff_t pixel) const {
    return (DecodeElement(input.Load(pixel)) > options.threshold) != options.excludes &&
           (other_mask == nullptr || other_mask[pixel] != 0);
  }
};

// Filters taps first - 1 to first + 2, of those in [0, length).
template <class LoadTap>
__device__ uint8_t FilterTaps(int first, int length, LoadTap load_tap) {
  const bool has_before = first > 0, has_after = first + 2 < length;
  return ComputeHalvedSample(
      load_tap(first) + load_tap(first + 1),
      (has_before ? load_tap(first - 1) : 0) + (has_after ? load_tap(first + 2) : 0),
      has_before + has_after);
}

struct HalveSample {
  const uint8_t* image;
  int width, height;
  __device__ uint8_t operator()(ptrdiff_t index) const {
    const int pixel = static_cast<int>(index) / 3, channel = static_cast<int>(index) % 3;
    return FilterTaps(pixel / (width / 2) * 2, height, [&](int y) {
      return FilterTaps(pixel % (width / 2) * 2, width,
                        [&](int x) { return __ldg(image + (3 * (y * width + x) + channel)); });
    });
  }
};

struct IsPixelSet {
  TensorReader<uint8_t> mask;
  __device__ bool operator()(int pixel) const { return mask.Load(pixel) != 0; }
};

}  // namespace

absl::StatusOr<ImageView<float>> ConvertDepth(const TensorView& tensor, double scale,
                                              const ExecutionContext& context) {
  const size_t count = tensor.size.pixel_count();
  return RunWithOutput<float>(context, count, [&](Batch& batch, float* output) {
    VisitElements(tensor, [&]<class T>(const T* data) {
      Tabulate(output, count, ScalePixel<T>{{data, tensor}, scale}, batch.stream());
    });
    return ImageView<float>{output, tensor.size, {}, Device::kCuda};
  });
}

absl::StatusOr<const uint8_t*> ConvertImage(const TensorView& tensor,
                                            const ExecutionContext& context) {
  const size_t count = 3 * tensor.size.pixel_count();
  // NOLINTBEGIN(readability-non-const-parameter): the kernel writes to `output`.
  return RunWithOutput<uint8_t>(
      context, count, [&](Batch& batch, uint8_t* output) -> const uint8_t* {
        const int64_t ambiguous_count = VisitElements(tensor, [&]<class T>(const T* data) {
          return CountIf(batch, count, QuantizeSample<T>{{data, tensor}, output});
        });
        return ambiguous_count == 0 ? output : nullptr;
      });
  // NOLINTEND(readability-non-const-parameter)
}

absl::StatusOr<ImageView<uint8_t>> ConvertMask(const TensorView& tensor, const MaskOptions& options,
                                               const uint8_t* other_mask,
                                               const ExecutionContext& context) {
  const size_t count = tensor.size.pixel_count();
  return RunWithOutput<uint8_t>(context, count, [&](Batch& batch, uint8_t* output) {
    VisitElements(tensor, [&]<class T>(const T* data) {
      Tabulate(output, count, ThresholdPixel<T>{{data, tensor}, options, other_mask},
               batch.stream());
    });
    return ImageView<uint8_t>{output, tensor.size, {}, Device::kCuda};
  });
}

absl::StatusOr<ImageView<uint8_t>> HalveImage(const ImageView<uint8_t>& image,
                                              const ExecutionContext& context) {
  const Size half_size{image.size.width / 2, image.size.height / 2};
  const size_t count = 3 * half_size.pixel_count();
  return RunWithOutput<uint8_t>(context, count, [&](Batch& batch, uint8_t* output) {
    Tabulate(output, count, HalveSample{image.data, image.size.width, image.size.height},
             batch.stream());
    return ImageView<uint8_t>{output, half_size, {}, Device::kCuda};
  });
}

absl::StatusOr<int64_t> CountMaskedPixels(const ImageView<uint8_t>& mask, const Rectangle& region,
                                          const ExecutionContext& context) {
  const TensorView slice = SliceTensor(MakeTensorView(mask), region);
  return RunWithEviction(context, [&] {
    Batch batch(context);
    return CountIf(batch, region.size.pixel_count(),
                   IsPixelSet{{static_cast<const uint8_t*>(slice.data), slice}});
  });
}

}  // namespace endoeval::cuda
