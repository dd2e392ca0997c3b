// The two endoscopes' calibration and relative pose, from a sequence's directory.
#pragma once

#include "datasets/layout.h"
#include "io/camera_files.h"

namespace endoeval {

// The release is in metres, and the challenge in mm.
inline constexpr double kMillimetersPerMeter = 1000;

struct Lens {
  Matrix3 k;
  std::vector<double> distortion;  // In OpenCV's order; or none.
};

// The release's calibrations/SESSION, for the directory of one of its sequences.
std::filesystem::path GetCalibrationDirectory(const std::filesystem::path& sequence);
// From VIEW_calibration_chessboard.yaml, where VIEW is L or R for Endoscope 1, and SL or SR for
// Endoscope 2.
absl::StatusOr<Lens> ReadLensFile(const std::filesystem::path& calibration,
                                  const std::string& view);
// From a block of the sequence's K.txt.
absl::StatusOr<Lens> ReadLensBlock(const std::filesystem::path& sequence, const std::string& block);

// From K.txt, or from the release's calibrations/SESSION/{L,SL}_calibration_chessboard.yaml.
absl::StatusOr<Intrinsics> ReadIntrinsics(const std::filesystem::path& directory, LayoutKind kind);

// Transforms from Endoscope 1's frame to Endoscope 2's, in mm.
struct RigPoses {
  bool is_static = false;
  std::vector<Pose> poses;                                     // By frame; one if is_static.
  std::optional<std::pair<double, double>> valid_frame_range;  // Inclusive.

  bool IsValidFrame(double frame) const {
    return !valid_frame_range ||
           (frame >= valid_frame_range->first && frame <= valid_frame_range->second);
  }
};

// From the two-row pose.txt.
absl::StatusOr<Pose> ReadStaticRig(const std::filesystem::path& directory);

// From the release's relative_poses.json and its trajectory, or nothing if it has none.
absl::StatusOr<std::optional<RigPoses>> ReadReleaseRig(const std::filesystem::path& directory);

// Poses with frame numbers. Messages name the path.
absl::StatusOr<std::vector<Pose>> ReadNumberedPoses(const std::filesystem::path& path);

}  // namespace endoeval
