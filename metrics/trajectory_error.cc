#include "metrics/trajectory_error.h"

#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>
#include <numbers>

namespace endoeval {
namespace {

using Points = Eigen::Matrix3Xd;

Eigen::Vector3d GetPosition(const Pose& pose) { return Eigen::Vector3d(pose.position.data()); }
Eigen::Quaterniond GetRotation(const Pose& pose) {
  return Eigen::Quaterniond(pose.rotation.data());
}

Points GetPositions(std::span<const Pose> poses) {
  Points points(3, poses.size());
  for (Eigen::Index i = 0; i < points.cols(); ++i) points.col(i) = GetPosition(poses[i]);
  return points;
}

// An unregistered frame keeps the last registered pose, or takes the first.
std::vector<Pose> FillUnregistered(std::span<const Pose* const> predicted) {
  const auto first =
      std::ranges::find_if(predicted, [](const Pose* pose) { return pose != nullptr; });
  Pose last_pose = first == predicted.end() ? Pose() : **first;
  std::vector<Pose> poses;
  for (const Pose* pose : predicted)
    poses.push_back(last_pose = pose != nullptr ? *pose : last_pose);
  return poses;
}

struct SimilarityFit {
  Points aligned;
  double scale;
};

// Umeyama 1991, on positions normalised to about 1 so that no square overflows or underflows.
SimilarityFit FitSimilarity(const Points& source, const Points& target) {
  const Points centered = source.colwise() - source.col(0);
  const double extent = centered.cwiseAbs().maxCoeff();
  if (extent < 1e-150) return {target.rowwise().mean().replicate(1, target.cols()), 0};
  const Points normalized = centered / extent;
  const Eigen::Affine3d transform(Eigen::umeyama(normalized, target));
  return {(transform.linear() * normalized).colwise() + transform.translation(),
          transform.linear().col(0).norm() / extent};
}

Eigen::ArrayXd ComputeDistances(const Points& a, const Points& b) {
  return (a - b).colwise().norm().transpose();
}

}  // namespace

TrajectoryError CompareTrajectories(std::span<const Pose> reference,
                                    std::span<const Pose* const> predicted) {
  const std::vector<Pose> poses = FillUnregistered(predicted);
  const Points reference_positions = GetPositions(reference), positions = GetPositions(poses);
  const SimilarityFit fit = FitSimilarity(positions, reference_positions);
  const Eigen::ArrayXd distances = ComputeDistances(fit.aligned, reference_positions);
  TrajectoryError error{distances.mean(), std::sqrt(distances.square().mean()), NAN, {}, {}};

  std::vector<Eigen::Index> registered;
  for (Eigen::Index i = 0; i < reference_positions.cols(); ++i) {
    if (predicted[i] != nullptr) registered.push_back(i);
  }
  if (registered.size() >= 3) {
    const Points registered_reference = reference_positions(Eigen::all, registered);
    error.ate_registered =
        ComputeDistances(
            FitSimilarity(positions(Eigen::all, registered), registered_reference).aligned,
            registered_reference)
            .mean();
  }

  // The fit's rotation and translation cancel in a relative pose; only its scale is left.
  for (size_t i = 0; i < kRpeSteps.size(); ++i) {
    const size_t step = kRpeSteps[i];
    double translation = 0, radians = 0;
    for (size_t k = 0; k + step < poses.size(); ++k) {
      const Eigen::Quaterniond to_reference = GetRotation(reference[k]).conjugate(),
                               to_predicted = GetRotation(poses[k]).conjugate();
      translation +=
          (to_predicted * (fit.scale * (GetPosition(poses[k + step]) - GetPosition(poses[k]))) -
           to_reference * (GetPosition(reference[k + step]) - GetPosition(reference[k])))
              .norm();
      radians += (to_reference * GetRotation(reference[k + step]))
                     .angularDistance(to_predicted * GetRotation(poses[k + step]));
    }
    const double pair_count = step < poses.size() ? static_cast<double>(poses.size() - step) : NAN;
    error.rpe_translation[i] = translation / pair_count;
    error.rpe_degrees[i] = radians / pair_count * 180 / std::numbers::pi;
  }
  return error;
}

std::vector<std::array<double, 3>> ComputeAlignedPositions(std::span<const Pose> reference,
                                                           std::span<const Pose* const> predicted) {
  const SimilarityFit fit =
      FitSimilarity(GetPositions(FillUnregistered(predicted)), GetPositions(reference));
  std::vector<std::array<double, 3>> positions;
  for (const auto& point : fit.aligned.colwise())
    positions.push_back({point.x(), point.y(), point.z()});
  return positions;
}

}  // namespace endoeval
