// Poses, camera matrices and feature matches.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "kernels/tensor_view.h"

namespace endoeval {

using Quaternion = std::array<double, 4>;  // x, y, z, w.

// Camera to world. Prepared references store this struct verbatim.
struct Pose {
  double frame = 0;  // A frame number, or seconds.
  std::array<double, 3> position = {};
  Quaternion rotation = {0, 0, 0, 1};

  // False for a row that had a non-finite value. Such a row has NaN in position[0].
  bool IsKnown() const { return !std::isnan(position[0]); }
};

// The largest magnitude of a position, below which no sum of squares overflows.
inline constexpr double kMaxCoordinate = 1e100;

// Returns the transform that applies `inner` and then `outer`, with the frame of `inner`.
Pose ComposePoses(const Pose& outer, const Pose& inner);
Pose InvertPose(const Pose& pose);

// The meaning of Pose::frame. Rows without a frame number pair with the reference's rows in order.
enum class PoseIndex { kFrameNumber, kSeconds, kRowNumber };

// Returns kSeconds if any frame is not an integer, and otherwise kFrameNumber.
PoseIndex DetectPoseIndex(std::span<const Pose> poses);

struct Trajectory {
  std::vector<Pose> poses;  // Sorted by frame.
  PoseIndex index = PoseIndex::kFrameNumber;
  bool is_chained = false;  // Chained from relative steps, so the last frame is extrapolated.
};

using Matrix3 = std::array<double, 9>;  // Row-major.

// The camera matrices of the left lenses of Endoscopes 1 and 2, at full resolution.
struct Intrinsics {
  Matrix3 first, second;
};

bool IsCameraMatrix(const Matrix3& k);

// True if the principal point of `k` is within `tolerance` times `size` of the image's centre.
bool FitsPrincipalPoint(Size size, const Matrix3& k, double tolerance);

// The endoscopes in one frame. Prepared references store this struct verbatim.
struct RigFrame {
  Intrinsics intrinsics;
  Quaternion rotation;  // From Endoscope 1 to Endoscope 2.
  double is_static;     // 1 if the rotation is constant throughout the sequence, and otherwise 0.
};

// x1, y1, x2, y2. In float, so that a text file and a float32 array of the same matches agree.
using PixelPair = std::array<float, 4>;

struct Matches {
  std::vector<PixelPair> pairs;
  // The size to which the matcher resizes images by default, if the file's format implies one.
  std::optional<Size> default_image_size = {};
};

// Counts the pairs with a position more than one pixel outside an image of `size`.
size_t CountPairsOutside(std::span<const PixelPair> pairs, Size size);

// Maps positions between images of two sizes, with pixel centres at half-integers.
std::vector<PixelPair> ResizePairs(std::vector<PixelPair> pairs, Size source_size, Size size);

}  // namespace endoeval
