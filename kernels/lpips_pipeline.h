// Streams the rows of both images through an LPIPS network. Each layer retains only the rows that
// the next one still needs, so memory does not depend on the height.
#pragma once

#include <array>

#include "kernels/lpips_network.h"

namespace endoeval {

// Consecutive rows of one layer's features, for the reference and the prediction.
struct FeatureRows {
  std::array<float*, 2> images;
  Size size;
};

// The operations of one device. A `layer` is an index into the architecture's layers. They throw
// on failure.
class LpipsOperations {
 public:
  virtual ~LpipsOperations() = default;

  // The rows of output that a layer computes in one call, if they are `width` wide.
  virtual int GetStepRowCount(int layer, int width) const = 0;

  virtual float* AllocateFloats(size_t count) = 0;
  virtual void FillZeros(float* output, size_t count) = 0;
  // The ranges do not overlap.
  virtual void CopyFloats(const float* input, size_t count, float* output) = 0;

  virtual void NormalizeRows(int first_row, const FeatureRows& output) = 0;
  // `input` includes the layer's rows of padding, but not its columns.
  virtual void RunLayer(int layer, const FeatureRows& input, const FeatureRows& output) = 0;
  // Adds `weight` times the sum of the distances of the pixels to the result.
  virtual void AddDistances(int layer, const FeatureRows& features, double weight) = 0;
};

void RunLpipsPipeline(const LpipsArchitecture& architecture, Size size,
                      LpipsOperations& operations);

}  // namespace endoeval
