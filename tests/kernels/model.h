// docs/protocols.md in plain double precision, sharing no code with the kernels.
#pragma once

#include <vector>

#include "kernels/depth.h"
#include "kernels/views.h"

namespace endoeval::model {

struct Depth {
  Size size;
  std::vector<float> values;
};

// `reference` is 0 where it is not valid.
DepthSums ScoreDepth(const Depth& reference, const Depth& prediction, const DepthOptions& options);

double ComputeMedian(std::vector<double> values);

ViewSums ScoreViews(const ViewPair& pair, const SsimOptions& options);

std::vector<uint8_t> HalveImage(const std::vector<uint8_t>& rgb, Size size);

}  // namespace endoeval::model
