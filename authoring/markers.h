// Stage 1 of tracking: estimates the transform between two lenses from markers detected in both.
#pragma once

#include <Eigen/Geometry>
#include <array>
#include <map>
#include <memory>
#include <optional>

#include "datasets/rig.h"

namespace endoeval {

// One marker in one view.
struct MarkerDetection {
  std::array<Eigen::Vector2d, 4> corners;  // Undistorted, on the plane z = 1.
  // Marker-to-lens transforms: the two PnP solutions of a square, lower reprojection error first.
  std::array<Eigen::Isometry3d, 2> poses;
};

using MarkerDetections = std::map<int, MarkerDetection>;  // Keyed by marker id.

// Thread-safe.
class MarkerDetector {
 public:
  // `dictionary` is a file in OpenCV's format, or a predefined name such as "DICT_6X6_250".
  // `marker_mm` is the side length of a marker.
  static absl::StatusOr<std::unique_ptr<MarkerDetector>> Open(const std::string& dictionary,
                                                              double marker_mm);
  virtual ~MarkerDetector() = default;

  // Omits marker ids that are detected more than once.
  virtual MarkerDetections DetectMarkers(const ImageView<uint8_t>& grey,
                                         const Lens& lens) const = 0;
};

struct LensTransform {
  Eigen::Isometry3d one_to_two;
  int inlier_count;  // Markers consistent with one_to_two.
};

// Scores the transform implied by each marker against all markers, and refines the best with
// Levenberg-Marquardt on the symmetric reprojection error of the inliers' corners. Returns nullopt
// if there are fewer than two inliers.
std::optional<LensTransform> EstimateLensTransform(const MarkerDetections& one,
                                                   const MarkerDetections& two, double marker_mm);

}  // namespace endoeval
