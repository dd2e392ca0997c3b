// LPIPS on the GPU. A convolution is a cuBLAS product of the unfolded input and the weights.
#include <algorithm>
#include <string>

#include "kernels/cuda/blas.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/reduce.cuh"
#include "kernels/lpips_formulas.h"
#include "kernels/lpips_pipeline.h"

namespace endoeval::cuda {
namespace {

constexpr int kLpipsThreadCount = 128;
// The size that a step's unfolded input aims for, in floats.
constexpr int kUnfoldedSize = 8 << 20;

// Copies `input`, or writes zeros if it is null.
struct CopyOrZero {
  const float* input;
  __device__ float operator()(ptrdiff_t i) const { return input != nullptr ? input[i] : 0; }
};

struct NormalizeSample {
  const uint8_t *rgb, *mask;
  LpipsRange range;
  __device__ float operator()(ptrdiff_t sample) const {
    const ptrdiff_t pixel = sample / 3;
    return NormalizeLpipsInput(rgb + 3 * pixel, static_cast<int>(sample % 3),
                               mask == nullptr || mask[pixel] != 0, range);
  }
};

struct PoolSample {
  const float* input;
  LpipsLayer layer;
  int input_width, width;
  __device__ float operator()(ptrdiff_t index) const {
    const int channel_count = layer.channel_count, pixel = static_cast<int>(index) / channel_count;
    const ptrdiff_t row_size = ptrdiff_t{input_width} * channel_count;
    const float* window =
        input +
        layer.stride * (pixel / width * row_size + ptrdiff_t{pixel % width} * channel_count) +
        static_cast<int>(index) % channel_count;
    return layer.kernel_size == 2 ? PoolWindow<2>(window, row_size, channel_count)
                                  : PoolWindow<3>(window, row_size, channel_count);
  }
};

// Element `index` of the matrix that has each output pixel's window as a row.
struct UnfoldSample {
  const float* input;
  LpipsLayer layer;
  int input_width, width;
  __device__ float operator()(ptrdiff_t index) const {
    const int channel_count = layer.input_channel_count,
              run_size = layer.kernel_size * channel_count;
    const int run = static_cast<int>(index) / run_size, pixel = run / layer.kernel_size;
    const int y = pixel / width * layer.stride + run % layer.kernel_size;
    const int offset = (pixel % width * layer.stride - layer.padding) * channel_count +
                       static_cast<int>(index) % run_size;
    const int row_size = input_width * channel_count;
    return offset >= 0 && offset < row_size ? __ldg(input + ptrdiff_t{y} * row_size + offset) : 0;
  }
};

struct AddBiasAndRectify {
  const float *sums, *bias;
  int channel_count;
  __device__ float operator()(ptrdiff_t i) const {
    return fmaxf(0, sums[i] + __ldg(bias + static_cast<int>(i) % channel_count));
  }
};

// Block x adds `weight` times the distances of its pixels to block_sums[x]. Launches on one stream
// add in a fixed order.
__global__ void __launch_bounds__(kLpipsThreadCount)
    AddBlockDistances(const float* a, const float* b, const float* linear, int channel_count,
                      int pixel_count, double weight, Totals<1>* block_sums) {
  Totals<1> sum = {{threadIdx.x == 0 ? block_sums[blockIdx.x].values[0] : 0}};
  for (ptrdiff_t pixel = blockIdx.x * kLpipsThreadCount + threadIdx.x; pixel < pixel_count;
       pixel += ptrdiff_t{gridDim.x} * kLpipsThreadCount)
    sum.values[0] +=
        weight * ComputeFeatureDistance(a + pixel * channel_count, b + pixel * channel_count,
                                        linear, channel_count);
  StoreBlockTotals<kLpipsThreadCount>(sum, block_sums + blockIdx.x);
}

class GpuOperations final : public LpipsOperations {
 public:
  GpuOperations(const LpipsNetwork& network, const ViewPair& pair, LpipsRange range,
                GpuResources& gpu, Batch& batch)
      : network_(network),
        range_(range),
        gpu_(gpu),
        batch_(batch),
        images_{batch.GetDevicePointer(pair.reference, 3),
                batch.GetDevicePointer(pair.prediction, 3)},
        mask_(pair.mask.data != nullptr ? batch.GetDevicePointer(pair.mask, 1, Batch::Part::kMask)
                                        : nullptr),
        block_sums_(batch.Upload(std::vector<Totals<1>>(kMaxBlockCount))) {}

  double DownloadResult() {
    double result = 0;
    for (const Totals<1>& sum : batch_.Download(block_sums_, kMaxBlockCount))
      result += sum.values[0];
    return result;
  }

  int GetStepRowCount(int layer, int width) const override {
    return std::clamp(kUnfoldedSize / GetWindowSize(network_.architecture->layers[layer]) / width,
                      1, 64);
  }

  float* AllocateFloats(size_t count) override { return batch_.AllocateScratch<float>(count); }
  void FillZeros(float* output, size_t count) override { CopyFloats(nullptr, count, output); }
  void CopyFloats(const float* input, size_t count, float* output) override {
    Tabulate(output, count, CopyOrZero{input}, batch_.stream());
  }

  void NormalizeRows(int first_row, const FeatureRows& output) override {
    const size_t first_pixel = static_cast<size_t>(first_row) * output.size.width;
    for (const int image : {0, 1}) {
      Tabulate(output.images[image], 3 * output.size.pixel_count(),
               NormalizeSample{images_[image] + 3 * first_pixel,
                               mask_ != nullptr ? mask_ + first_pixel : nullptr, range_},
               batch_.stream());
    }
  }

  void RunLayer(int layer_index, const FeatureRows& input, const FeatureRows& output) override {
    const LpipsLayer& layer = network_.architecture->layers[layer_index];
    const size_t pixel_count = output.size.pixel_count(), count = pixel_count * layer.channel_count;
    for (const int image : {0, 1}) {
      float* features = output.images[image];
      if (layer.IsPooling()) {
        Tabulate(features, count,
                 PoolSample{input.images[image], layer, input.size.width, output.size.width},
                 batch_.stream());
        continue;
      }
      const LpipsLayerWeights& weights = network_.layers[layer_index];
      const float* kernel = GetDeviceWeights(weights.kernel, layer_index, 0);
      const float* bias = GetDeviceWeights(weights.bias, layer_index, 1);
      const Arena::Scope scope(gpu_.arena);  // Later work on the stream may reuse the memory.
      float* unfolded = AllocateFloats(pixel_count * GetWindowSize(layer));
      Tabulate(unfolded, pixel_count * GetWindowSize(layer),
               UnfoldSample{input.images[image], layer, input.size.width, output.size.width},
               batch_.stream());
      MultiplyTransposed(gpu_, unfolded, kernel, features, static_cast<int>(pixel_count),
                         layer.channel_count, GetWindowSize(layer));
      Tabulate(features, count, AddBiasAndRectify{features, bias, layer.channel_count},
               batch_.stream());
    }
  }

  void AddDistances(int layer, const FeatureRows& features, double weight) override {
    const std::vector<float>& linear = network_.layers[layer].linear;
    const auto pixel_count = static_cast<int>(features.size.pixel_count());
    CheckCuda(
        Launch(AddBlockDistances,
               dim3(std::min(kMaxBlockCount, DivideRoundingUp(pixel_count, kLpipsThreadCount))),
               kLpipsThreadCount, batch_.stream(), features.images[0], features.images[1],
               GetDeviceWeights(linear, layer, 2), static_cast<int>(linear.size()), pixel_count,
               weight, block_sums_));
  }

 private:
  static constexpr int kMaxBlockCount = 256;

  static int GetWindowSize(const LpipsLayer& layer) {
    return layer.kernel_size * layer.kernel_size * layer.input_channel_count;
  }

  // The weights are cached as a reference is. The top bit separates their id from a reference's.
  const float* GetDeviceWeights(const std::vector<float>& values, int layer, int part) {
    const CacheKey key{std::hash<std::string>()(network_.sha256) | uint64_t{1} << 63,
                       static_cast<uint64_t>(3 * layer + part)};
    return batch_.GetDevicePointer(
        ImageView<float>{values.data(), {static_cast<int>(values.size()), 1}, key});
  }

  const LpipsNetwork& network_;
  LpipsRange range_;
  GpuResources& gpu_;
  Batch& batch_;
  std::array<const uint8_t*, 2> images_;
  const uint8_t* mask_;
  Totals<1>* block_sums_;
};

}  // namespace

bool IsLpipsAvailable() { return IsBlasAvailable(); }

absl::StatusOr<double> ScoreLpips(const LpipsNetwork& network, const ViewPair& pair,
                                  LpipsRange range, const ExecutionContext& context) {
  return RunWithEviction(context, [&] {
    Batch batch(context);
    GpuOperations operations(network, pair, range, *context.gpu(), batch);
    RunLpipsPipeline(*network.architecture, pair.reference.size, operations);
    return operations.DownloadResult();
  });
}

}  // namespace endoeval::cuda
