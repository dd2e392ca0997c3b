#include "kernels/lpips_network.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

namespace endoeval {
namespace {

std::vector<LpipsLayer> MakeVggLayers() {
  std::vector<LpipsLayer> layers;
  int index = 0, input_channel_count = 3;
  for (const auto [stage, channel_count] :
       std::views::enumerate(std::array{64, 128, 256, 512, 512})) {
    if (stage > 0) {
      layers.push_back({-1, input_channel_count, input_channel_count, 2, 2, 0});
      ++index;
    }
    // torchvision numbers each ReLU too.
    for (int i = 0; i < (stage < 2 ? 2 : 3); ++i, index += 2)
      layers.push_back(
          {index, std::exchange(input_channel_count, channel_count), channel_count, 3, 1, 1});
    layers.back().stage = static_cast<int>(stage);
  }
  return layers;
}

}  // namespace

int LpipsArchitecture::GetMinSide() const {
  int side = 1;
  for (const LpipsLayer& layer : layers | std::views::reverse)
    side = std::max(1, (side - 1) * layer.stride + layer.kernel_size - 2 * layer.padding);
  return side;
}

const LpipsArchitecture* FindLpipsArchitecture(const std::string& name) {
  static const auto* const architectures = new std::array<LpipsArchitecture, 2>{{
      {"alex",
       {{0, 3, 64, 11, 4, 2, 0},
        {-1, 64, 64, 3, 2, 0},
        {3, 64, 192, 5, 1, 2, 1},
        {-1, 192, 192, 3, 2, 0},
        {6, 192, 384, 3, 1, 1, 2},
        {8, 384, 256, 3, 1, 1, 3},
        {10, 256, 256, 3, 1, 1, 4}},
       16'000,
       700},
      {"vgg", MakeVggLayers(), 64'000, 14'000},
  }};
  const auto found = std::ranges::find(*architectures, name, &LpipsArchitecture::name);
  return found != architectures->end() ? &*found : nullptr;
}

}  // namespace endoeval
