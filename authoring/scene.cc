#include "authoring/scene.h"

#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>
#include <random>

namespace endoeval {
namespace {

constexpr double kTissueDistance = 75;  // From Endoscope 2 to the tissue, in mm.

// Returns high-frequency noise in [-1, 1] as a function of the tissue position. It makes the PNG
// size comparable to that of a real frame.
double ComputeTextureNoise(double x, double y) {
  uint64_t hash = static_cast<uint64_t>(std::llround(14 * x)) * 0x9E3779B97F4A7C15 +
                  static_cast<uint64_t>(std::llround(14 * y));
  hash = (hash ^ (hash >> 31)) * 0xBF58476D1CE4E5B9;
  return static_cast<double>(hash >> 40) / (1 << 23) - 1;
}

}  // namespace

Scene::Scene(uint64_t seed, bool has_tool) : has_tool_(has_tool) {
  std::mt19937_64 random(seed);
  for (double& phase : phases_) phase = static_cast<double>(random() % 6283) / 1000;
  one_to_two_.position = {-22 + std::sin(phases_[0]), 4 * std::sin(phases_[1]), -6};
  Eigen::Map<Eigen::Quaterniond>(one_to_two_.rotation.data()) =
      Eigen::AngleAxisd(0.15 + 0.04 * std::sin(phases_[2]), Eigen::Vector3d::UnitY()) *
      Eigen::AngleAxisd(0.1 * std::sin(phases_[3]), Eigen::Vector3d::UnitZ());
}

Matrix3 Scene::GetCameraMatrix(Size size) {
  return {0.81 * size.width, 0, 0.5 * size.width, 0, 0.81 * size.width, 0.5 * size.height, 0, 0, 1};
}

std::array<double, 4> Scene::IntersectRay(bool is_endoscope_one, Size size, double x, double y,
                                          double time) const {
  const Matrix3 k = GetCameraMatrix(size);
  const Pose camera = is_endoscope_one ? one_to_two_ : Pose();
  const Eigen::Vector3d origin(camera.position.data());
  const Eigen::Vector3d ray = Eigen::Quaterniond(camera.rotation.data()) *
                              Eigen::Vector3d((x - k[2]) / k[0], (y - k[5]) / k[4], 1);
  double depth = kTissueDistance;
  // Fixed-point iteration, which converges quickly because the surface slope is small.
  for (int iteration = 0; iteration < 4; ++iteration) {
    const Eigen::Vector3d point = origin + depth * ray;
    const double height = 7 * std::sin(0.05 * point.x() + phases_[0] + 0.2 * time) +
                          6 * std::sin(0.06 * point.y() + phases_[1]);
    depth = (kTissueDistance + height - origin.z()) / ray.z();
  }
  const Eigen::Vector3d point = origin + depth * ray;
  return {point.x(), point.y(), point.z(), depth};
}

SceneView Scene::Render(bool is_endoscope_one, Size size, double time) const {
  SceneView view{size, {}, {}, {}};
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const auto [u, v, w, depth] = IntersectRay(is_endoscope_one, size, x, y, time);
      const double vein =
          std::abs(std::sin(0.16 * u + phases_[2] + 1.5 * std::sin(0.13 * v + phases_[3])));
      const double folds = 0.85 + 0.15 * std::sin(0.35 * v + phases_[4] + std::sin(0.3 * u));
      const double tool_offset = u - 0.5 * v - 12 * std::sin(phases_[5] + 0.3 * time);
      const bool is_tool = has_tool_ && std::abs(tool_offset) < 3.5 && v > 2;
      const double illumination =
          std::min(1.1, 5200 / (depth * depth)) *
          (is_tool ? 1 - tool_offset * tool_offset / 20 : folds * std::min(1.0, 0.6 + 3 * vein));
      const std::array<double, 3> colour =
          is_tool ? std::array{190.0, 195.0, 205.0} : std::array{225.0, 120.0, 110.0};
      for (int channel = 0; channel < 3; ++channel) {
        view.rgb.push_back(static_cast<uint8_t>(
            std::clamp(illumination * colour[channel] + 2 * ComputeTextureNoise(u + 9 * channel, v),
                       0.0, 255.0)));
      }
      view.depth.push_back(static_cast<float>(depth));
      view.tool.push_back(is_tool ? 255 : 0);
    }
  }
  return view;
}

std::array<double, 2> Scene::FindCorrespondence(Size size, double x, double y, double time) const {
  const Matrix3 k = GetCameraMatrix(size);
  const auto [u, v, w, depth] = IntersectRay(true, size, x, y, time);
  return {k[0] * u / w + k[2], k[4] * v / w + k[5]};
}

}  // namespace endoeval
