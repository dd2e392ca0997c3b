#include "kernels/lpips.h"

#include <cmath>
#include <random>

#include "tests/support/backend_test.h"

namespace endoeval {
namespace {

// Whole feature maps in double precision, by row, column and channel.
struct FeatureMap {
  Size size;
  int channel_count;
  std::vector<double> values;

  double Get(int x, int y, int channel) const {
    return x < 0 || y < 0 || x >= size.width || y >= size.height
               ? 0
               : values[(y * size.width + x) * channel_count + channel];
  }
};

FeatureMap ApplyLayer(const FeatureMap& input, const LpipsLayer& layer,
                      const LpipsLayerWeights& weights) {
  const auto get_length = [&](int length) {
    return (length + 2 * layer.padding - layer.kernel_size) / layer.stride + 1;
  };
  FeatureMap output{{get_length(input.size.width), get_length(input.size.height)},
                    layer.channel_count};
  for (int pixel = 0; pixel < output.size.width * output.size.height; ++pixel) {
    auto weight = weights.kernel.begin();
    for (int channel = 0; channel < layer.channel_count; ++channel) {
      double value = layer.IsPooling() ? 0 : weights.bias[channel];
      for (int tap = 0; tap < layer.kernel_size * layer.kernel_size; ++tap) {
        const int x =
            pixel % output.size.width * layer.stride - layer.padding + tap % layer.kernel_size;
        const int y =
            pixel / output.size.width * layer.stride - layer.padding + tap / layer.kernel_size;
        if (layer.IsPooling()) value = std::max(value, input.Get(x, y, channel));
        for (int c = 0; !layer.IsPooling() && c < input.channel_count; ++c)
          value += *weight++ * input.Get(x, y, c);
      }
      output.values.push_back(std::max(0.0, value));
    }
  }
  return output;
}

double ComputeModelLpips(const LpipsNetwork& network, const ViewPair& pair, bool is_signed) {
  std::array<FeatureMap, 2> maps;
  for (const int image : {0, 1}) {
    maps[image] = {pair.reference.size, 3};
    for (size_t i = 0; i < 3 * pair.reference.size.pixel_count(); ++i) {
      const int level =
          (image == 0 ? pair.reference : pair.prediction).data[i] * pair.mask.data[i / 3];
      const double value = level / 255.0;
      maps[image].values.push_back(
          ((is_signed ? 2 * value - 1 : value) - std::array{-0.030, -0.088, -0.188}[i % 3]) /
          std::array{0.458, 0.448, 0.450}[i % 3]);
    }
  }
  double distance = 0;
  for (size_t layer = 0; layer < network.layers.size(); ++layer) {
    for (FeatureMap& map : maps)
      map = ApplyLayer(map, network.architecture->layers[layer], network.layers[layer]);
    const std::vector<float>& linear = network.layers[layer].linear;
    for (size_t pixel = 0; !linear.empty() && pixel < maps[0].size.pixel_count(); ++pixel) {
      const double *a = &maps[0].values[pixel * linear.size()],
                   *b = &maps[1].values[pixel * linear.size()];
      const auto get_norm = [&](const double* v) {
        return std::sqrt(std::inner_product(v, v + linear.size(), v, 0.0)) + 1e-10;
      };
      const double a_norm = get_norm(a), b_norm = get_norm(b);
      for (size_t c = 0; c < linear.size(); ++c)
        distance += linear[c] * std::pow(a[c] / a_norm - b[c] / b_norm, 2) /
                    static_cast<double>(maps[0].size.pixel_count());
    }
  }
  return distance;
}

class LpipsKernelTest : public testing::BackendTest {
 protected:
  LpipsNetwork MakeNetwork(const std::string& name) {
    LpipsNetwork network{FindLpipsArchitecture(name), {}, name};
    const auto make_values = [&](int count, float min, float max) {
      std::vector<float> values(count);
      for (float& value : values) value = std::uniform_real_distribution(min, max)(random_);
      return values;
    };
    for (const LpipsLayer& layer : network.architecture->layers) {
      const int window_size =
          layer.IsPooling() ? 0 : layer.kernel_size * layer.kernel_size * layer.input_channel_count;
      const float limit = std::sqrt(6.0F / static_cast<float>(window_size + 1));
      network.layers.push_back({make_values(window_size * layer.channel_count, -limit, limit),
                                make_values(layer.channel_count, -0.1F, 0.1F),
                                make_values(layer.stage >= 0 ? layer.channel_count : 0, 0, 0.5F)});
    }
    return network;
  }

  ViewPair MakePair(Size size) {
    const size_t pixel_count = size.pixel_count();
    bytes_.resize(7 * pixel_count);
    for (size_t i = 0; i < bytes_.size(); ++i)
      bytes_[i] = i < pixel_count ? random_() % 8 != 0 : random_() % 256;
    return {{&bytes_[pixel_count], size}, {&bytes_[4 * pixel_count], size}, {bytes_.data(), size}};
  }

  std::mt19937 random_{3};
  std::vector<uint8_t> bytes_;
};

// oneDNN selects its own instruction set, so one SIMD target is enough.
INSTANTIATE_TEST_SUITE_P(On, LpipsKernelTest, ::testing::ValuesIn([] {
                           std::vector<std::string> backends = testing::ListBackends();
                           backends.erase(
                               backends.begin(),
                               backends.end() - std::min<ptrdiff_t>(2, std::ssize(backends)));
                           return backends;
                         }()),
                         testing::GetParameterName);

TEST_P(LpipsKernelTest, MatchesModelFromMinSizeUp) {
  for (const auto& [name, size] :
       {std::pair{"alex", Size{31, 31}}, {"alex", {38, 301}}, {"vgg", {17, 19}}}) {
    random_.seed(3);  // The weights are cached by their name.
    const LpipsNetwork network = MakeNetwork(name);
    const ViewPair pair = MakePair(size);
    const bool is_signed = size.height != 31;
    EXPECT_NEAR(
        ComputeLpips(network, pair, is_signed ? LpipsRange::kSigned : LpipsRange::kUnit, *context_)
            .value(),
        ComputeModelLpips(network, pair, is_signed), 1e-6)
        << name << FormatSize(size);
  }
}

TEST_P(LpipsKernelTest, IsIndependentOfThreadCountAndZeroForEqualImages) {
  const LpipsNetwork network = MakeNetwork("alex");
  ViewPair pair = MakePair({35, 400});
  const double expected = ComputeLpips(network, pair, LpipsRange::kSigned, *context_).value();
  for (const int thread_count : {2, 5}) {
    context_->set_thread_count(thread_count);
    EXPECT_EQ(ComputeLpips(network, pair, LpipsRange::kSigned, *context_).value(), expected);
  }
  pair.prediction = pair.reference;
  EXPECT_EQ(ComputeLpips(network, pair, LpipsRange::kSigned, *context_).value(), 0);
}

TEST(LpipsArchitectureTest, ComputesMinSide) {
  EXPECT_EQ(FindLpipsArchitecture("alex")->GetMinSide(), 31);
  EXPECT_EQ(FindLpipsArchitecture("vgg")->GetMinSide(), 16);
}

}  // namespace
}  // namespace endoeval
