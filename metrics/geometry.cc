#include "metrics/geometry.h"

#include <Eigen/Geometry>
#include <algorithm>

namespace endoeval {
namespace {

Pose MakePose(double frame, const Eigen::Vector3d& position, const Eigen::Quaterniond& rotation) {
  Pose pose{frame};
  Eigen::Map<Eigen::Vector3d>(pose.position.data()) = position;
  Eigen::Map<Eigen::Quaterniond>(pose.rotation.data()) = rotation;
  return pose;
}

}  // namespace

Pose ComposePoses(const Pose& outer, const Pose& inner) {
  const Eigen::Quaterniond rotation(outer.rotation.data());
  return MakePose(
      inner.frame,
      rotation * Eigen::Vector3d(inner.position.data()) + Eigen::Vector3d(outer.position.data()),
      rotation * Eigen::Quaterniond(inner.rotation.data()));
}

Pose InvertPose(const Pose& pose) {
  const Eigen::Quaterniond rotation = Eigen::Quaterniond(pose.rotation.data()).conjugate();
  return MakePose(pose.frame, -(rotation * Eigen::Vector3d(pose.position.data())), rotation);
}

PoseIndex DetectPoseIndex(std::span<const Pose> poses) {
  const auto is_integer = [](const Pose& pose) { return pose.frame == std::round(pose.frame); };
  return std::ranges::all_of(poses, is_integer) ? PoseIndex::kFrameNumber : PoseIndex::kSeconds;
}

bool IsCameraMatrix(const Matrix3& k) {
  return std::ranges::all_of(k, [](double value) { return std::isfinite(value); }) && k[0] > 0 &&
         k[4] > 0 && k[3] == 0 && k[6] == 0 && k[7] == 0 && k[8] == 1;
}

bool FitsPrincipalPoint(Size size, const Matrix3& k, double tolerance) {
  return std::abs(k[2] / size.width - 0.5) <= tolerance &&
         std::abs(k[5] / size.height - 0.5) <= tolerance;
}

size_t CountPairsOutside(std::span<const PixelPair> pairs, Size size) {
  const auto is_inside = [&](float x, float y) {
    return x >= -1 && y >= -1 && x <= static_cast<float>(size.width) &&
           y <= static_cast<float>(size.height);
  };
  return std::ranges::count_if(pairs, [&](const PixelPair& pair) {
    return !is_inside(pair[0], pair[1]) || !is_inside(pair[2], pair[3]);
  });
}

std::vector<PixelPair> ResizePairs(std::vector<PixelPair> pairs, Size source_size, Size size) {
  if (source_size == size) return pairs;
  const double scales[] = {static_cast<double>(size.width) / source_size.width,
                           static_cast<double>(size.height) / source_size.height};
  for (PixelPair& pair : pairs) {
    for (size_t i = 0; i < 4; ++i)
      pair[i] = static_cast<float>((pair[i] + 0.5) * scales[i % 2] - 0.5);
  }
  return pairs;
}

}  // namespace endoeval
