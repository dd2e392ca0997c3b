// Stages 2 to 5 of tracking: stereo fusion, jump rejection, smoothing and uncertainty estimation.
#pragma once

#include <vector>

#include "authoring/markers.h"

namespace endoeval {

struct FrameEstimates {
  int64_t frame = 0;
  // Transforms between the endoscopes' left lenses and between their right lenses.
  std::optional<LensTransform> left, right;
};

struct TrackedFrame {
  enum class Kind {
    kMeasured,
    kRejected,      // Rejected as a jump, and interpolated.
    kInterpolated,  // Interpolated, because too few markers were detected.
    kLost,          // No pose: not within a gap that is short enough to interpolate.
  };
  int64_t frame = 0;
  Kind kind = Kind::kLost;
  int marker_count = 0;
  Eigen::Isometry3d one_to_two = Eigen::Isometry3d::Identity();  // Between the left lenses, in mm.
  // NaN if the smoothing window has no frame with both a left and a right estimate.
  double uncertainty_mm = NAN, uncertainty_degrees = NAN;
};

// Each right lens is offset by `baseline_mm` along the x axis of its left lens.
// REQUIRES: `estimates` is sorted by frame.
std::vector<TrackedFrame> TrackRig(const std::vector<FrameEstimates>& estimates,
                                   double baseline_mm);

}  // namespace endoeval
