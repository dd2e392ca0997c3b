// The networks of LPIPS v0.1: Zhang et al., arXiv:1801.03924.
#pragma once

#include <string>
#include <vector>

#include "kernels/tensor_view.h"

namespace endoeval {

// A convolution with bias and ReLU, or max pooling.
struct LpipsLayer {
  int torchvision_index;  // The N of features.N, or -1 for pooling.
  int input_channel_count, channel_count;
  int kernel_size, stride, padding;
  int stage = -1;  // If the output is compared: the N of linN.

  bool IsPooling() const { return torchvision_index < 0; }
  int ComputeOutputLength(int input_length) const {
    const int padded_length = input_length + 2 * padding;
    return padded_length < kernel_size ? 0 : (padded_length - kernel_size) / stride + 1;
  }
};

struct LpipsArchitecture {
  std::string name;
  std::vector<LpipsLayer> layers;
  // Estimates for one core, by which threads and time are budgeted.
  size_t scratch_bytes_per_column;
  double nanoseconds_per_pixel;

  // The smallest width or height for which every layer has an output.
  int GetMinSide() const;
};

// Returns "alex" or "vgg", or null for another name.
const LpipsArchitecture* FindLpipsArchitecture(const std::string& name);

struct LpipsLayerWeights {
  std::vector<float> kernel;  // Output channel, row, column, input channel.
  std::vector<float> bias;
  std::vector<float> linear;  // Of a compared layer: one for each channel.
};

struct LpipsNetwork {
  const LpipsArchitecture* architecture;
  std::vector<LpipsLayerWeights> layers;  // For each layer of the architecture.
  std::string sha256;                     // Identifies the weights: 64 hexadecimal digits.
};

}  // namespace endoeval
