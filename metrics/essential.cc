#include "metrics/essential.h"

#include <Eigen/Geometry>
#include <algorithm>
#include <opencv2/calib3d.hpp>
#include <random>

namespace endoeval {
namespace {

// The estimator's time and memory grow as the square of its match count.
constexpr size_t kMaxEstimatorMatches = 5000;

cv::Point2d NormalizePoint(const Matrix3& k, double x, double y) {
  const double row = (y - k[5]) / k[4];
  return {(x - k[2] - k[1] * row) / k[0], row};
}

// The estimator's own test, on the Sampson distance (Hartley and Zisserman, equation 11.9).
int CountInliers(std::span<const PixelPair> matches, const Intrinsics& k,
                 const cv::Matx33d& essential, double threshold) {
  return static_cast<int>(std::ranges::count_if(matches, [&](const PixelPair& pair) {
    const cv::Point2d first = NormalizePoint(k.first, pair[0], pair[1]),
                      second = NormalizePoint(k.second, pair[2], pair[3]);
    const cv::Vec3d p(first.x, first.y, 1), q(second.x, second.y, 1), a = essential * p,
                                                                      b = essential.t() * q;
    const double residual = q.dot(a);
    return residual * residual <
           threshold * threshold * (a[0] * a[0] + a[1] * a[1] + b[0] * b[0] + b[1] * b[1]);
  }));
}

}  // namespace

std::optional<RotationEstimate> EstimateRotation(std::span<const PixelPair> matches,
                                                 const Intrinsics& k) {
  if (matches.size() < kMinMatchCount) return std::nullopt;
  // One match from each of equal runs of rows, at a pseudorandom offset: a fixed stride would pick
  // few columns of a dense grid.
  const size_t sample_count = std::min(matches.size(), kMaxEstimatorMatches);
  std::minstd_rand random;
  std::vector<cv::Point2d> first_points, second_points;
  for (size_t i = 0; i < sample_count; ++i) {
    const size_t begin = i * matches.size() / sample_count,
                 end = (i + 1) * matches.size() / sample_count;
    const PixelPair& pair = matches[begin + random() % (end - begin)];
    first_points.push_back(NormalizePoint(k.first, pair[0], pair[1]));
    second_points.push_back(NormalizePoint(k.second, pair[2], pair[3]));
  }
  const double threshold = 2 / (k.first[0] + k.second[0]);
  try {
    const cv::Mat identity = cv::Mat::eye(3, 3, CV_64F);
    std::vector<uint8_t> is_inlier;
    // USAC starts its own generator from 0 on every call, so this is repeatable.
    const cv::Mat essential =
        cv::findEssentialMat(first_points, second_points, identity, cv::USAC_ACCURATE, 0.999,
                             threshold, 1000, is_inlier);
    const auto inlier_count = static_cast<int>(
        std::count_if(is_inlier.begin(), is_inlier.end(), [](uint8_t flag) { return flag != 0; }));
    if (essential.rows < 3 || inlier_count == 0) return std::nullopt;
    // The cheirality test that selects one of the four decompositions needs only 100 points.
    std::vector<cv::Point2d> first_samples, second_samples;
    for (size_t i = 0, inlier_index = 0; i < first_points.size(); ++i) {
      if (is_inlier[i] == 0 || inlier_index++ % (inlier_count / 100 + 1) != 0) continue;
      first_samples.push_back(first_points[i]);
      second_samples.push_back(second_points[i]);
    }
    cv::Matx33d rotation;
    cv::Vec3d translation;
    cv::recoverPose(essential.rowRange(0, 3), first_samples, second_samples, identity, rotation,
                    translation, /*distanceThresh=*/1e9);
    const Eigen::Quaterniond quaternion(Eigen::Matrix<double, 3, 3, Eigen::RowMajor>(rotation.val));
    if (!quaternion.coeffs().allFinite()) return std::nullopt;
    RotationEstimate estimate{{},
                              sample_count == matches.size()
                                  ? inlier_count
                                  : CountInliers(matches, k, essential.rowRange(0, 3), threshold)};
    Eigen::Map<Eigen::Quaterniond>(estimate.rotation.data()) = quaternion.normalized();
    return estimate;
  } catch (const cv::Exception&) {  // Degenerate matches.
    return std::nullopt;
  }
}

}  // namespace endoeval
