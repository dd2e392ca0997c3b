#include "authoring/demo_data.h"

#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "authoring/scene.h"
#include "base/parallel.h"
#include "io/image_writer.h"
#include "kernels/cpu/halve.h"
#include "metrics/corruption_names.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

constexpr Size kFullSize{320, 256}, kHalfSize{160, 128}, kQuarterSize{80, 64};
constexpr int kSequenceCount = 8, kFrameCount = 4, kPoseCount = 60;
constexpr const char* kMotions[] = {"tool", "circular", "zoom", "tool"};
// Corruption names with their relative error increase per severity.
constexpr std::pair<std::string_view, double> kDemoCorruptions[] = {
    {"smoke", 0.3}, {"dark", 0.12}, {"motion_blur", 0.2}};
static_assert(std::ranges::all_of(kDemoCorruptions, [](const auto& corruption) {
  return std::ranges::contains(kCorruptionNames, corruption.first);
}));

struct Method {
  const char* name;
  double error;        // Error magnitude on clean images.
  double sensitivity;  // Growth rate of the error with corruption severity.
};
// "steady" and "quick" have similar errors, so that one leaderboard difference is not significant.
constexpr Method kMethods[] = {
    {"sharp", 1, 1.6}, {"steady", 1.9, 0.3}, {"quick", 2, 1}, {"blurry", 4, 0.7}};

std::string FormatPoseRow(int frame, Pose pose) {
  pose.frame = frame;
  return FormatPose(pose);
}

class SequenceWriter {
 public:
  SequenceWriter(fs::path root, int index)
      : root_(std::move(root)),
        name_(absl::StrFormat("session_%03d_scene_%d_%s_1", 1 + index / 4, 1 + index % 4,
                              kMotions[index % 4])),
        scene_(index, index % 4 == 0 || index % 4 == 3),
        random_(index),
        difficulty_(0.7 + 0.1 * (index * 3 % kSequenceCount)),
        path_radius_(15 + 0.01 * (index - index % kSequenceCount)) {}

  absl::Status WriteSequence() {
    RETURN_IF_ERROR(WriteRig());
    for (const Method& method : kMethods)
      errors_.push_back(method.error * difficulty_ * (1 + 0.1 * SampleNoise()));
    for (int frame = 0; frame < kFrameCount; ++frame) RETURN_IF_ERROR(WriteFrame(frame));
    RETURN_IF_ERROR(WriteTrajectory(root_ / "imed-pose", 0));
    for (size_t method_index = 0; method_index < errors_.size(); ++method_index)
      RETURN_IF_ERROR(
          WriteTrajectory(GetMethodDirectory(method_index, "pose"), errors_[method_index]));
    return absl::OkStatus();
  }

 private:
  double SampleNoise() { return std::normal_distribution<double>()(random_); }
  fs::path GetMethodDirectory(size_t method_index, const fs::path& task) const {
    return root_ / "methods" / kMethods[method_index].name / task;
  }

  absl::Status WriteRig() const {
    const Matrix3 k = Scene::GetCameraMatrix(kFullSize);
    const std::string text = FormatIntrinsics({{"K1_L", k}, {"K1_R", k}, {"K2_L", k}, {"K2_R", k}});
    RETURN_IF_ERROR(ReplaceFile(root_ / "imed" / name_ / "K.txt", AsBytes(text)));
    return ReplaceFile(root_ / "imed" / name_ / "pose.txt",
                       AsBytes(FormatPoseRow(0, Pose()) + FormatPoseRow(1, scene_.one_to_two())));
  }

  absl::Status WriteFrame(int frame) {
    const std::string stem = absl::StrFormat("frame_%06d", 2 + 3 * frame);
    SceneView full_view, half_view;
    for (const bool is_endoscope_one : {false, true}) {
      const fs::path directory =
          root_ / "imed" / name_ / (is_endoscope_one ? "endoscope1" : "endoscope2");
      full_view = scene_.Render(is_endoscope_one, kFullSize, frame);
      half_view = scene_.Render(is_endoscope_one, kHalfSize, frame);
      RETURN_IF_ERROR(WritePng(directory / "L" / (stem + ".png"),
                               {full_view.rgb.data(), ElementType::kUint8, kFullSize, 3}));
      RETURN_IF_ERROR(WritePng(directory / "toolL" / (stem + ".png"),
                               {full_view.tool.data(), ElementType::kUint8, kFullSize}));
      RETURN_IF_ERROR(WriteNpy(directory / "depthL" / (stem + ".npy"),
                               {half_view.depth.data(), ElementType::kFloat32, kHalfSize}));
    }
    const SceneView quarter_view = scene_.Render(true, kQuarterSize, frame);
    for (size_t method_index = 0; method_index < errors_.size(); ++method_index) {
      const fs::path relative_path = fs::path(name_) / (stem + ".npy");
      RETURN_IF_ERROR(WriteDepth(GetMethodDirectory(method_index, "depth") / relative_path,
                                 half_view, errors_[method_index]));
      RETURN_IF_ERROR(WriteDepth(
          GetMethodDirectory(method_index, "robustness") / kCleanCondition / relative_path,
          quarter_view, errors_[method_index]));
      for (const auto& [corruption, error_growth] : kDemoCorruptions) {
        for (int severity = 1; severity <= kSeverityCount; ++severity) {
          RETURN_IF_ERROR(
              WriteDepth(GetMethodDirectory(method_index, "robustness") / corruption /
                             absl::StrCat(severity) / relative_path,
                         quarter_view,
                         errors_[method_index] *
                             (1 + error_growth * kMethods[method_index].sensitivity * severity)));
        }
      }
      RETURN_IF_ERROR(WriteRender(GetMethodDirectory(method_index, "views") / name_ / "renders" /
                                      absl::StrFormat("%05d.png", frame),
                                  full_view, errors_[method_index]));
      RETURN_IF_ERROR(WriteMatches(GetMethodDirectory(method_index, "matching") / relative_path,
                                   frame, errors_[method_index]));
    }
    return absl::OkStatus();
  }

  // Returns a smooth sinusoidal pattern in [-1, 1].
  static double ComputeErrorPattern(size_t pixel_index, Size size, double phase) {
    const size_t row = pixel_index / size.width;
    return std::sin(9.0 * static_cast<double>(pixel_index % size.width) / size.width + phase) *
           std::cos(7.0 * static_cast<double>(row) / size.height + 2 * phase);
  }

  // Writes depth at an arbitrary scale, as a monocular method does.
  absl::Status WriteDepth(const fs::path& path, const SceneView& reference, double error) {
    const double phase = SampleNoise();
    std::vector<float> depth = reference.depth;
    for (size_t i = 0; i < depth.size(); ++i)
      depth[i] *= static_cast<float>(
          0.02 * std::exp(0.11 * error * ComputeErrorPattern(i, reference.size, phase)));
    return WriteNpy(path, {depth.data(), ElementType::kFloat32, reference.size});
  }

  absl::Status WriteRender(const fs::path& path, const SceneView& reference, double error) {
    Arena arena;
    const ImageView<uint8_t> half_view =
        cpu::HalveImage({reference.rgb.data(), reference.size}, arena);
    const double phase = SampleNoise();
    std::vector<uint8_t> rgb(3 * half_view.size.pixel_count());
    for (size_t i = 0; i < rgb.size(); ++i) {
      rgb[i] = static_cast<uint8_t>(std::clamp(
          half_view.data[i] *
                  (1 + 0.08 * error * ComputeErrorPattern(i / 3, half_view.size, phase)) +
              1.5 * error * SampleNoise(),
          0.0, 255.0));
    }
    return WritePng(path, {rgb.data(), ElementType::kUint8, half_view.size, 3});
  }

  absl::Status WriteMatches(const fs::path& path, int frame, double error) {
    constexpr int kMatchCount = 200;
    std::vector<float> rows;
    for (int i = 0; i < kMatchCount;) {
      const auto x = static_cast<double>(random_() % kFullSize.width),
                 y = static_cast<double>(random_() % kFullSize.height);
      const auto [u, v] = scene_.FindCorrespondence(kFullSize, x, y, frame);
      // Skips points outside the image of Endoscope 2.
      if (u < 0 || v < 0 || u >= kFullSize.width || v >= kFullSize.height) continue;
      // The first 12 * error matches are outliers.
      const double sigma = i++ < 12 * error ? 30 : 0.15 * error;
      for (const double value : {x, y, u + sigma * SampleNoise(), v + sigma * SampleNoise()})
        rows.push_back(static_cast<float>(value));
    }
    return WriteNpy(path, {rows.data(), ElementType::kFloat32, {4, kMatchCount}});
  }

  absl::Status WriteTrajectory(const fs::path& directory, double error) {
    std::string text;
    Eigen::Vector3d drift = Eigen::Vector3d::Zero();
    for (int i = 0; i < kPoseCount; ++i) {
      const double angle = 0.09 * i;
      for (double& component : drift) component += 0.1 * error * SampleNoise();
      Pose pose;
      Eigen::Map<Eigen::Vector3d>(pose.position.data()) =
          Eigen::Vector3d(path_radius_ * std::cos(angle), 9 * difficulty_ * std::sin(1.5 * angle),
                          0.1 * i) +
          drift;
      Eigen::Map<Eigen::Quaterniond>(pose.rotation.data()) =
          Eigen::AngleAxisd(0.1 * angle + 0.003 * error * SampleNoise(), Eigen::Vector3d::UnitZ());
      text += FormatPoseRow(2 + 3 * i, pose);
    }
    return ReplaceFile(directory / name_ / "pose.txt", AsBytes(text));
  }

  fs::path root_;
  std::string name_;
  Scene scene_;
  std::mt19937_64 random_;
  double difficulty_;
  double path_radius_;          // In mm. Differs between seeds, so that they share no trajectory.
  std::vector<double> errors_;  // Error magnitude of each of kMethods on this sequence.
};

}  // namespace

absl::Status WriteDemoData(const fs::path& root, int seed) {
  if (std::error_code error; fs::exists(root, error) && !fs::is_empty(root, error)) {
    return MakeInputError(root.string(),
                          ": the directory is not empty and will not be overwritten");
  }
  return ParallelFor(kSequenceCount, GetCoreCount(), [&](size_t index, int /*thread*/) {
    return SequenceWriter(root, seed * kSequenceCount + static_cast<int>(index)).WriteSequence();
  });
}

}  // namespace endoeval
