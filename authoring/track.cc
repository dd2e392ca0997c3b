#include "authoring/track.h"

#include <opencv2/core.hpp>

#include "absl/strings/str_format.h"
#include "authoring/recording.h"
#include "authoring/rig_path.h"
#include "base/text.h"
#include "datasets/release.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;
using Kind = TrackedFrame::Kind;

constexpr const char* kOutputFileNames[] = {"rig_pose.txt", "pose.txt", "K.txt", "frames.csv"};

absl::StatusOr<std::array<Lens, kViewCount>> ReadLenses(const TrackOptions& options) {
  std::error_code error;
  const bool use_k_txt = options.calibration_directory.empty() &&
                         fs::exists(options.sequence_directory / "K.txt", error);
  const fs::path calibration_directory = options.calibration_directory.empty()
                                             ? GetCalibrationDirectory(options.sequence_directory)
                                             : options.calibration_directory;
  if (!use_k_txt && options.calibration_directory.empty() &&
      !fs::exists(calibration_directory, error))
    return MakeInputError(options.sequence_directory.string(),
                          ": no K.txt and no iMED release calibration found; pass --calibration");
  std::array<Lens, kViewCount> lenses;
  for (int view = 0; view < kViewCount; ++view) {
    ASSIGN_OR_RETURN(
        lenses[view],
        use_k_txt ? ReadLensBlock(options.sequence_directory,
                                  std::array{"K1_L", "K1_R", "K2_L", "K2_R"}[view])
                  : ReadLensFile(calibration_directory, std::array{"L", "R", "SL", "SR"}[view]));
  }
  for (const fs::path& root :
       {options.sequence_directory / "../../..", calibration_directory / "../.."}) {
    ASSIGN_OR_RETURN(const bool is_undistorted, ArePixelsUndistorted(NormalizePath(root)));
    for (Lens& lens : lenses) {
      if (is_undistorted) lens.distortion.clear();
    }
  }
  return lenses;
}

absl::StatusOr<FrameEstimates> EstimateFrame(const TrackOptions& options,
                                             const Recording& recording,
                                             const std::array<Lens, kViewCount>& lenses,
                                             const MarkerDetector& detector, size_t frame_index,
                                             Arena& arena) {
  ASSIGN_OR_RETURN(const std::vector<ImageView<uint8_t>> views,
                   ReadViews(recording, frame_index, arena));
  std::array<MarkerDetections, kViewCount> detections;
  for (int view = 0; view < kViewCount; ++view) {
    const Matrix3& k = lenses[view].k;
    if (std::abs(k[2] / views[view].size.width - 0.5) > 0.2 ||
        std::abs(k[5] / views[view].size.height - 0.5) > 0.2) {
      return MakeInputError("the calibration is for another size: its principal point is (", k[2],
                            ", ", k[5], "), but the view is ", FormatSize(views[view].size));
    }
    detections[view] = detector.DetectMarkers(views[view], lenses[view]);
  }
  return FrameEstimates{recording.frame_numbers[frame_index],
                        EstimateLensTransform(detections[0], detections[2], options.marker_mm),
                        EstimateLensTransform(detections[1], detections[3], options.marker_mm)};
}

std::string FormatPoseRow(int64_t frame, const Eigen::Isometry3d& transform) {
  Pose pose{static_cast<double>(frame)};
  Eigen::Map<Eigen::Vector3d>(pose.position.data()) = transform.translation();
  Eigen::Map<Eigen::Quaterniond>(pose.rotation.data()) = transform.linear();
  return FormatPose(pose);
}

absl::StatusOr<TrackReport> WriteResults(const TrackOptions& options,
                                         const std::array<Lens, kViewCount>& lenses,
                                         const std::vector<TrackedFrame>& trajectory) {
  TrackReport report;
  std::string rig_poses = "# frame tx ty tz qx qy qz qw\n", relative_poses = rig_poses,
              frames_csv = "frame,kind,markers,uncertainty_mm,uncertainty_degrees\n";
  std::array<int64_t, 4> counts_by_kind = {};
  std::optional<Eigen::Isometry3d> first_transform;
  const auto format_cell = [](double value) {
    return std::isnan(value) ? "" : absl::StrFormat("%.4f", value);
  };
  for (const TrackedFrame& frame : trajectory) {
    const auto kind = static_cast<size_t>(frame.kind);
    ++counts_by_kind[kind];
    absl::StrAppend(&frames_csv, frame.frame, ",",
                    std::array{"measured", "rejected", "filled", "lost"}[kind], ",",
                    frame.marker_count, ",", format_cell(frame.uncertainty_mm), ",",
                    format_cell(frame.uncertainty_degrees), "\n");
    if (frame.kind == Kind::kLost) continue;
    const Eigen::Isometry3d two_to_one = frame.one_to_two.inverse();
    if (!first_transform) first_transform = frame.one_to_two;
    rig_poses += FormatPoseRow(frame.frame, frame.one_to_two);
    relative_poses += FormatPoseRow(frame.frame, first_transform->inverse() * frame.one_to_two);
    const Eigen::Vector3d translation = two_to_one.translation();
    report.points.push_back({static_cast<double>(frame.frame),
                             {translation.x(), translation.y(), translation.z()},
                             frame.uncertainty_mm,
                             frame.kind == Kind::kMeasured});
  }
  if (2 * counts_by_kind[0] < std::ssize(trajectory)) {
    return MakeInputError("two or more markers were detected by both endoscopes in only ",
                          counts_by_kind[0], " of ", FormatCount(std::ssize(trajectory), "frame"),
                          "; at least half are required. Check --dictionary and the calibration, "
                          "and use the raw videos.");
  }
  report.summary = absl::StrCat(
      FormatCount(std::ssize(trajectory), "frame"), ": ", counts_by_kind[0], " measured, ",
      counts_by_kind[1], " rejected as jumps and interpolated, ", counts_by_kind[2],
      " undetected and interpolated, ", counts_by_kind[3], " lost and omitted.");
  const std::string contents[] = {rig_poses, relative_poses,
                                  FormatIntrinsics({{"K1_L", lenses[0].k},
                                                    {"K1_R", lenses[1].k},
                                                    {"K2_L", lenses[2].k},
                                                    {"K2_R", lenses[3].k}}),
                                  frames_csv};
  for (size_t i = 0; i < std::size(kOutputFileNames); ++i)
    RETURN_IF_ERROR(
        ReplaceFile(options.output_directory / kOutputFileNames[i], AsBytes(contents[i])));
  return report;
}

}  // namespace

absl::StatusOr<TrackReport> TrackSequence(const TrackOptions& options, const Progress& progress) {
  if (!(options.marker_mm > 0 && options.marker_mm < 1e6 && std::abs(options.baseline_mm) < 1e6)) {
    return MakeInputError(
        "--marker-size must be in (0, 1e6) mm and --lens-distance in (-1e6, 1e6) mm, got ",
        options.marker_mm, " and ", options.baseline_mm);
  }
  for (const char* name : kOutputFileNames) {
    if (std::error_code error; fs::exists(options.output_directory / name, error))
      return MakeInputError((options.output_directory / name).string(),
                            ": the file already exists and will not be overwritten");
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<MarkerDetector> detector,
                   MarkerDetector::Open(options.dictionary, options.marker_mm));
  ASSIGN_OR_RETURN(const Recording recording, OpenRecording(options.sequence_directory));
  ASSIGN_OR_RETURN(const auto lenses, ReadLenses(options));
  cv::setNumThreads(0);  // Parallelism is per frame.
  std::vector<FrameEstimates> estimates(recording.frame_numbers.size());
  const auto estimate_frame = [&](size_t frame_index, Arena& arena) -> absl::Status {
    ASSIGN_OR_RETURN(estimates[frame_index],
                     EstimateFrame(options, recording, lenses, *detector, frame_index, arena));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachFrame(estimates.size(), GetCoreCount(), progress, estimate_frame, [&] {
    for (const std::vector<FrameRef>& frames : recording.files) frames[0].file->CancelReads();
  }));
  return WriteResults(options, lenses, TrackRig(estimates, options.baseline_mm));
}

}  // namespace endoeval
