#include "kernels/cpu/lpips.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <stdexcept>

#include "base/parallel.h"
#include "kernels/cpu/dnn_module.h"
#include "kernels/lpips_formulas.h"
#include "kernels/lpips_pipeline.h"

namespace endoeval::cpu {
namespace {

using Convolutions = std::vector<std::unique_ptr<Convolution>>;

// Retains the convolutions of the last network used, whose weights oneDNN has reordered.
std::shared_ptr<const Convolutions> GetConvolutions(const LpipsNetwork& network) {
  static std::mutex mutex;
  static auto* const cache = new std::pair<std::string, std::shared_ptr<const Convolutions>>;
  const std::scoped_lock lock(mutex);
  if (cache->second && cache->first == network.sha256) return cache->second;
  // dlopen() searches the run path of the program, or of the Python module.
  void* library = dlopen("libendoeval-dnn.so", RTLD_LAZY | RTLD_LOCAL);
  void* entry_point = library != nullptr ? dlsym(library, "EndoevalCreateConvolution") : nullptr;
  if (entry_point == nullptr)
    throw std::runtime_error(absl::StrCat("cannot load oneDNN: ", dlerror()));
  const auto create_convolution =
      reinterpret_cast<decltype(&EndoevalCreateConvolution)>(entry_point);
  auto convolutions = std::make_shared<Convolutions>();
  for (size_t i = 0; i < network.layers.size(); ++i) {
    const LpipsLayer& layer = network.architecture->layers[i];
    convolutions->emplace_back(layer.IsPooling() ? nullptr
                                                 : create_convolution(layer, network.layers[i]));
  }
  *cache = {network.sha256, convolutions};
  return convolutions;
}

// A band is the unit of work of one thread, and of one call to oneDNN. Its height depends only on
// the width, so that no rounding depends on the thread count. oneDNN is fastest on small bands.
int GetBandHeight(int width) { return std::clamp(640 / width, 1, 8); }

template <int kSize>
void PoolRow(const float* input, int input_width, const LpipsLayer& layer, int width,
             float* __restrict output) {
  const ptrdiff_t channel_count = layer.channel_count;
  for (int x = 0; x < width; ++x, input += layer.stride * channel_count, output += channel_count) {
    for (ptrdiff_t c = 0; c < channel_count; ++c)
      output[c] = PoolWindow<kSize>(input + c, input_width * channel_count, channel_count);
  }
}

class CpuOperations final : public LpipsOperations {
 public:
  CpuOperations(const LpipsNetwork& network, const ViewPair& pair, LpipsRange range,
                const ExecutionContext& context)
      : network_(network),
        pair_(pair),
        range_(range),
        context_(context),
        convolutions_(GetConvolutions(network)),
        layer_sums_(network.layers.size()) {}

  double GetResult() const { return std::accumulate(layer_sums_.begin(), layer_sums_.end(), 0.0); }

  int GetStepRowCount(int /*layer*/, int width) const override {
    // Each step starts its threads anew, so with several it does a few bands on each.
    return GetBandHeight(width) * (context_.thread_count() == 1 ? 1 : context_.thread_count());
  }

  float* AllocateFloats(size_t count) override {
    return context_.arena().AllocateArray<float>(count);
  }
  void FillZeros(float* output, size_t count) override { std::fill_n(output, count, 0); }
  void CopyFloats(const float* input, size_t count, float* output) override {
    std::copy_n(input, count, output);
  }

  void NormalizeRows(int first_row, const FeatureRows& output) override {
    const size_t first_pixel = static_cast<size_t>(first_row) * output.size.width;
    const uint8_t* mask = pair_.mask.data;
    RunInParallel(2, [&](int image) {
      const uint8_t* rgb = (image == 0 ? pair_.reference : pair_.prediction).data + 3 * first_pixel;
      float* features = output.images[image];
      for (size_t i = 0; i < output.size.pixel_count(); ++i) {
        for (int c = 0; c < 3; ++c)
          features[3 * i + c] = NormalizeLpipsInput(
              rgb + 3 * i, c, mask == nullptr || mask[first_pixel + i] != 0, range_);
      }
    });
  }

  void RunLayer(int layer_index, const FeatureRows& input, const FeatureRows& output) override {
    const LpipsLayer& layer = network_.architecture->layers[layer_index];
    const int width = output.size.width, band_height = layer.IsPooling() ? 1 : GetBandHeight(width);
    RunInParallel(2 * ((output.size.height + band_height - 1) / band_height), [&](int item) {
      const ptrdiff_t row = ptrdiff_t{item / 2} * band_height;
      const float* input_rows = input.images[item % 2] +
                                row * layer.stride * input.size.width * layer.input_channel_count;
      float* output_rows = output.images[item % 2] + row * width * layer.channel_count;
      if (layer.IsPooling()) {
        (layer.kernel_size == 2 ? PoolRow<2> : PoolRow<3>)(input_rows, input.size.width, layer,
                                                           width, output_rows);
      } else {
        (*convolutions_)[layer_index]->ConvolveRows(
            input_rows, input.size.width, output_rows,
            {width, std::min(band_height, output.size.height - static_cast<int>(row))});
      }
    });
  }

  void AddDistances(int layer, const FeatureRows& features, double weight) override {
    const std::vector<float>& linear = network_.layers[layer].linear;
    std::vector<double> row_sums(features.size.height);
    RunInParallel(features.size.height, [&](int row) {
      double sum = 0;
      for (size_t x = 0; x < static_cast<size_t>(features.size.width); ++x) {
        const size_t offset = (static_cast<size_t>(row) * features.size.width + x) * linear.size();
        sum += ComputeFeatureDistance(features.images[0] + offset, features.images[1] + offset,
                                      linear.data(), static_cast<int>(linear.size()));
      }
      row_sums[row] = sum;
    });
    for (const double sum : row_sums) layer_sums_[layer] += weight * sum;
  }

 private:
  void RunInParallel(int item_count, const auto& work) const {
    const absl::Status status =
        ParallelFor(item_count, context_.thread_count(), [&](size_t item, int /*thread_index*/) {
          work(static_cast<int>(item));
          return absl::OkStatus();
        });
    if (!status.ok()) throw std::runtime_error(std::string(status.message()));
  }

  const LpipsNetwork& network_;
  const ViewPair& pair_;
  LpipsRange range_;
  const ExecutionContext& context_;
  std::shared_ptr<const Convolutions> convolutions_;
  // Separate, because the order in which the layers advance depends on the thread count.
  std::vector<double> layer_sums_;
};

}  // namespace

absl::StatusOr<double> ScoreLpips(const LpipsNetwork& network, const ViewPair& pair,
                                  LpipsRange range, const ExecutionContext& context) {
  const Arena::Scope scope(context.arena());
  try {
    CpuOperations operations(network, pair, range, context);
    RunLpipsPipeline(*network.architecture, pair.reference.size, operations);
    return operations.GetResult();
  } catch (const std::exception& error) {
    return MakeInternalError("LPIPS failed: ", error.what());
  }
}

}  // namespace endoeval::cpu
