#include "datasets/overlap.h"

#include <Eigen/Geometry>
#include <cmath>
#include <opencv2/imgproc.hpp>

namespace endoeval {
namespace {

using Camera = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;

Camera ScaleCamera(const Matrix3& k, Size from, Size to) {
  Camera camera(k.data());
  camera.row(0) *= static_cast<double>(to.width) / from.width;
  camera.row(1) *= static_cast<double>(to.height) / from.height;
  return camera;
}

// Calls visit(u, v, x, y) for each pixel (u, v) of the depth map that projects to a pixel (x, y) of
// Endoscope 1, whose image has `size`.
void ProjectDepth(const OverlapInputs& inputs, const Camera& first_camera,
                  const Camera& second_camera, Size size, const auto& visit) {
  const Eigen::Matrix3d second_to_first =
      Eigen::Quaterniond(inputs.first_to_second.rotation.data()).conjugate().matrix();
  const Eigen::Matrix3d homography = first_camera * second_to_first * second_camera.inverse();
  const Eigen::Vector3d offset =
      first_camera * second_to_first * Eigen::Vector3d(inputs.first_to_second.position.data());
  const float* z = inputs.depth.data;
  for (int v = 0; v < inputs.depth.size.height; ++v) {
    for (int u = 0; u < inputs.depth.size.width; ++u, ++z) {
      if (!std::isfinite(*z) || *z <= 0) continue;
      const Eigen::Vector3d point = homography * Eigen::Vector3d(u, v, 1) * double{*z} - offset;
      const double x = std::rint(point.x() / point.z()), y = std::rint(point.y() / point.z());
      if (point.z() > 1e-6 && x >= 0 && x < size.width && y >= 0 && y < size.height) {
        visit(u, v, static_cast<int>(x), static_cast<int>(y));
      }
    }
  }
}

void CloseAndFill(cv::Mat1b& canvas) {
  const auto make_square = [](int side) { return cv::Mat::ones(side, side, CV_8U); };
  // 5x5 and then 21x21 are one dilation by 25x25.
  cv::dilate(canvas, canvas, make_square(25));
  cv::erode(canvas, canvas, make_square(21), {-1, -1}, 1, cv::BORDER_CONSTANT, 0);
  // The erosion leaves the whole border empty, so all of the outside is connected to one corner.
  cv::floodFill(canvas, {0, 0}, 2, nullptr, 0, 0, 4);
  for (uint8_t& pixel : std::span(canvas.data, canvas.total())) pixel = pixel == 2 ? 0 : 1;
}

absl::StatusOr<Pose> ReadStaticReleaseRig(const std::filesystem::path& sequence) {
  ASSIGN_OR_RETURN(const std::optional<RigPoses> rig, ReadReleaseRig(sequence));
  if (rig && rig->is_static) return rig->poses[0];
  return MakeInputError(
      sequence.string(),
      " has no static pose, which the overlap mask needs; give --overlap none, or "
      "--select task=nvs");
}

}  // namespace

absl::StatusOr<std::vector<uint8_t>> ComputeOverlapMask(const OverlapInputs& inputs,
                                                        OverlapKind kind) {
  const Size image_size = inputs.image_size, scored_size = inputs.scored_size;
  const bool is_geometric = kind == OverlapKind::kGeometric;
  const Camera first_camera =
      ScaleCamera(inputs.intrinsics.first, image_size, is_geometric ? scored_size : image_size);
  const Camera second_camera = ScaleCamera(inputs.intrinsics.second, image_size,
                                           is_geometric ? inputs.depth.size : image_size);
  Size size = scored_size;
  if (!is_geometric) {
    const auto compute_side = [](double center) {
      return static_cast<uint64_t>(std::clamp(std::rint(2 * center), 0.0, 1e9));
    };
    ASSIGN_OR_RETURN(size, AnnotateStatus("the canvas that K1_L implies",
                                          ValidateSize(compute_side(first_camera(0, 2)),
                                                       compute_side(first_camera(1, 2)))));
  }
  cv::Mat1b canvas(size.height, size.width, uint8_t{0});
  ProjectDepth(inputs, first_camera, second_camera, size,
               [&](int /*u*/, int /*v*/, int x, int y) { canvas(y, x) = 1; });
  CloseAndFill(canvas);

  std::vector<int> columns(scored_size.width);
  for (int64_t x = 0; x < scored_size.width; ++x)
    columns[x] = static_cast<int>(x * size.width / scored_size.width);
  std::vector<uint8_t> mask(scored_size.pixel_count());
  for (int64_t y = 0; y < scored_size.height; ++y) {
    const uint8_t* row = canvas[static_cast<int>(y * size.height / scored_size.height)];
    for (int x = 0; x < scored_size.width; ++x) mask[y * scored_size.width + x] = row[columns[x]];
  }
  return mask;
}

std::vector<PixelCorrespondence> ComputeCorrespondences(const OverlapInputs& inputs) {
  const Size size = inputs.image_size, depth_size = inputs.depth.size;
  std::vector<PixelCorrespondence> correspondences;
  ProjectDepth(
      inputs, ScaleCamera(inputs.intrinsics.first, size, size),
      ScaleCamera(inputs.intrinsics.second, size, depth_size), size,
      [&](int64_t u, int64_t v, int x, int y) {
        correspondences.push_back(
            {y * size.width + x, static_cast<int>(v * size.height / depth_size.height * size.width +
                                                  u * size.width / depth_size.width)});
      });
  return correspondences;
}

absl::StatusOr<OverlapInputs> ReadOverlapInputs(const std::filesystem::path& sequence,
                                                LayoutKind layout, Size image_size,
                                                Size scored_size, Arena& arena) {
  if (layout == LayoutKind::kPlain) {
    return MakeInputError(
        "--overlap needs one of iMED's layouts, with calibration, poses and Endoscope 2's "
        "depth; for this reference give --overlap none");
  }
  const bool is_release = layout == LayoutKind::kRelease;
  const std::filesystem::path directory =
      sequence / (is_release ? "endoscope2_depth" : "endoscope2/depthL");
  ASSIGN_OR_RETURN(std::vector<FileRegion> maps,
                   ListFrameFiles(directory, GetExtensions(Content::kDepth)));
  std::erase_if(
      maps, [&](const FileRegion& map) { return is_release && !map.name.ends_with("_depth.npy"); });
  if (maps.empty()) {
    return MakeInputError(
        directory.string(),
        " has no depth map, which the overlap mask needs; --overlap none scores without one");
  }
  const std::string& name = maps[0].name;
  ASSIGN_OR_RETURN(const auto file,
                   AnnotateStatus(name, OpenFrameFile(maps[0], {Content::kDepth, false, true})));
  ASSIGN_OR_RETURN(const TensorView array, AnnotateStatus(name, file->Read(0, arena)));
  ASSIGN_OR_RETURN(
      const ImageView<float> depth,
      AnnotateStatus(name, ConvertToDepth(array, is_release ? kMillimetersPerMeter : 1, arena)));
  ASSIGN_OR_RETURN(const Intrinsics intrinsics, ReadIntrinsics(sequence, layout));
  ASSIGN_OR_RETURN(const Pose rig,
                   is_release ? ReadStaticReleaseRig(sequence) : ReadStaticRig(sequence));
  return OverlapInputs{depth, intrinsics, rig, image_size, scored_size};
}

}  // namespace endoeval
