#include "datasets/rig.h"

#include <opencv2/core.hpp>
#include <set>

#include "absl/strings/strip.h"
#include "base/text.h"
#include "datasets/release.h"
#include "io/trajectory.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Table> ReadTextTable(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, uint64_t{1} << 20));
  return AnnotateStatus(path, ParseTable(text));
}

}  // namespace

fs::path GetCalibrationDirectory(const fs::path& sequence) {
  const fs::path session = NormalizePath(sequence / "../..");
  return session.parent_path() / "calibrations" / session.filename();
}

absl::StatusOr<Lens> ReadLensFile(const fs::path& calibration, const std::string& view) {
  const fs::path path = calibration / (view + "_calibration_chessboard.yaml");
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  cv::Mat1d k, d;
  try {
    const cv::FileStorage file(std::string(absl::StripPrefix(text, "\xEF\xBB\xBF")),
                               cv::FileStorage::READ | cv::FileStorage::MEMORY);
    k = file["K"].mat();
    d = file["D"].mat();
  } catch (const cv::Exception&) {
    k.release();
  }
  if (k.size() != cv::Size(3, 3) || !std::set<size_t>{4, 5, 8, 12, 14}.contains(d.total())) {
    return MakeInputError(
        path.string(),
        " must hold a 3x3 matrix K and distortion coefficients D, in OpenCV's YAML "
        "format, whose first line is %YAML:1.0");
  }
  Lens lens{{}, {d.begin(), d.end()}};
  std::ranges::copy(k, lens.k.begin());
  RETURN_IF_ERROR(AnnotateStatus(path, CheckIntrinsics("K", lens.k)));
  return lens;
}

absl::StatusOr<Lens> ReadLensBlock(const fs::path& sequence, const std::string& block) {
  const fs::path path = sequence / "K.txt";
  ASSIGN_OR_RETURN(const Table table, ReadTextTable(path));
  ASSIGN_OR_RETURN(const auto blocks, AnnotateStatus(path, ConvertToIntrinsics(table)));
  if (!blocks.contains(block)) return MakeInputError(path.string(), " has no block ", block);
  return Lens{blocks.at(block), {}};
}

absl::StatusOr<Intrinsics> ReadIntrinsics(const fs::path& directory, LayoutKind kind) {
  const bool is_release = kind == LayoutKind::kRelease;
  ASSIGN_OR_RETURN(const Lens first, is_release
                                         ? ReadLensFile(GetCalibrationDirectory(directory), "L")
                                         : ReadLensBlock(directory, "K1_L"));
  ASSIGN_OR_RETURN(const Lens second, is_release
                                          ? ReadLensFile(GetCalibrationDirectory(directory), "SL")
                                          : ReadLensBlock(directory, "K2_L"));
  return Intrinsics{first.k, second.k};
}

absl::StatusOr<std::vector<Pose>> ReadNumberedPoses(const fs::path& path) {
  ASSIGN_OR_RETURN(
      Trajectory trajectory,
      AnnotateStatus(path, ReadTrajectory(MakeFileRegion(path), {.is_reference = true})));
  if (trajectory.index == PoseIndex::kSeconds)
    return MakeInputError(path.string(), " has timestamps, where frame numbers are expected");
  return std::move(trajectory.poses);
}

absl::StatusOr<Pose> ReadStaticRig(const fs::path& directory) {
  const fs::path path = directory / "pose.txt";
  ASSIGN_OR_RETURN(const std::vector<Pose> rows, ReadNumberedPoses(path));
  if (rows.size() != 2 || rows[0].frame != 0 || rows[1].frame != 1 || !rows[0].IsKnown() ||
      !rows[1].IsKnown()) {
    return MakeInputError(
        path.string(),
        " must have two finite rows: camera 0 (Endoscope 2) and camera 1 (Endoscope 1)");
  }
  return ComposePoses(InvertPose(rows[0]), rows[1]);
}

absl::StatusOr<std::optional<RigPoses>> ReadReleaseRig(const fs::path& directory) {
  ASSIGN_OR_RETURN(const std::optional<PoseMetadata> metadata, ReadPoseMetadata(directory));
  if (!metadata) return std::nullopt;
  RigPoses rig{metadata->is_static, {}, metadata->valid_frame_range};
  ASSIGN_OR_RETURN(rig.poses, ReadNumberedPoses(metadata->trajectory_path));
  if (rig.is_static && (rig.poses.size() != 1 || !rig.poses[0].IsKnown())) {
    return MakeInputError(metadata->trajectory_path.string(), " has ",
                          FormatCount(std::ssize(rig.poses), "row"),
                          ", but a static sequence has one finite row");
  }
  for (Pose& pose : rig.poses) {
    for (double& coordinate : pose.position) coordinate *= kMillimetersPerMeter;
  }
  return rig;
}

}  // namespace endoeval
