// How a depth method's scale varies over time, and its error with the reference depth.
#pragma once

#include <map>

#include "kernels/depth.h"
#include "report/charts.h"

namespace endoeval {

class DepthProfile {
 public:
  // REQUIRES: `pair` is on the host, and has a valid pixel.
  void AddFrame(int sequence_index, int frame_index, const DepthPair& pair,
                const DepthOptions& options, Arena& arena);

  // Returns the scale that alignment fitted, against the frame index. Without alignment it is the
  // scale that median alignment would fit.
  std::vector<Point> ListScalePoints(int sequence_index) const;
  // Returns Abs Rel against the reference depth, for bins that have at least 0.1% of the pixels.
  std::vector<Point> ListErrorPoints() const;

 private:
  struct Bin {
    double depth_sum = 0, error_sum = 0, pixel_count = 0;
  };

  std::map<std::pair<int, int>, double> scales_;  // By sequence and frame index.
  std::vector<Bin> bins_;
};

}  // namespace endoeval
