// The interface of the loadable module that links oneDNN, which only LPIPS needs.
#pragma once

#include <memory>

#include "kernels/lpips_network.h"

namespace endoeval::cpu {

// One layer's convolution, bias and ReLU. Thread-safe. Throws std::exception on failure.
class Convolution {
 public:
  virtual ~Convolution() = default;

  // Runs on the calling thread. `input` includes the rows of padding, but not the columns.
  virtual void ConvolveRows(const float* input, int input_width, float* output,
                            Size output_size) = 0;
};

}  // namespace endoeval::cpu

// The caller owns the result, which copies `layer` and `weights`.
extern "C" endoeval::cpu::Convolution* EndoevalCreateConvolution(
    const endoeval::LpipsLayer& layer, const endoeval::LpipsLayerWeights& weights);
