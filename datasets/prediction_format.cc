#include "datasets/prediction_format.h"

#include "base/text.h"
#include "datasets/pose_reference.h"
#include "io/trajectory.h"

namespace endoeval {
namespace {

constexpr size_t kMaxGlobSize = 100;

double GetLpipsNanosecondsPerPixel(const v1::Settings& settings) {
  const LpipsArchitecture* architecture = FindLpipsArchitecture(settings.lpips_network());
  return architecture != nullptr ? architecture->nanoseconds_per_pixel : 0;
}

PredictionFormat GetDefaultFormat(FrameKind kind, const v1::Settings& settings) {
  switch (kind) {
    case FrameKind::kDepth: {
      const std::string unit = settings.unit().empty() ? "the reference's unit" : settings.unit();
      return {{.task_directory = "depth", .extensions = GetExtensions(Content::kDepth)},
              Content::kDepth,
              absl::StrCat(
                  "a depth map, or inverse depth with --kind inverse-depth; of any size (on a "
                  "server, up to ",
                  kMaxPixelRatio, " times the reference's pixels); ",
                  settings.align() == "none" ? "in " + unit + " after --scale" : "in any unit"),
              0.4};
    }
    case FrameKind::kImage:
      return {{.task_directory = "renders", .extensions = GetExtensions(Content::kImage)},
              Content::kImage,
              absl::StrCat("an RGB image of the scored size",
                           settings.downscale() == 2 ? ", or of twice that" : ""),
              2 + GetLpipsNanosecondsPerPixel(settings)};
    case FrameKind::kTrajectory:
      // The stems exclude groundtruth, which beside another file is a copy of the reference.
      return {{.extensions = GetTrajectoryExtensions(),
               .stacks = false,
               .sequence_file_stems = {{"pose", "pose_predictions"},
                                       {"poses", "trajectory"},
                                       {"images"}}},
              std::nullopt,
              "rows of frame tx ty tz qx qy qz qw, or matrices; at any scale; camera to world "
              "unless --pose-convention says otherwise"};
    case FrameKind::kMatches:
      return {{.task_directory = "matches",
               .extensions = {".npy", ".npz", ".txt", ".csv"},
               .stacks = false},
              std::nullopt,
              "rows of x1 y1 x2 y2: a pixel of Endoscope 1's left view and its match in Endoscope "
              "2's, at full resolution unless --image-size says otherwise"};
  }
  std::unreachable();
}

}  // namespace

absl::StatusOr<PredictionFormat> GetPredictionFormat(const MetricSet& metric_set) {
  const v1::PredictionOptions& options = metric_set.options().prediction;
  const std::string& order = options.frame_order();
  if (!order.empty() && order != "natural" && order != "lexicographic")
    return MakeInputError("--frame-order must be natural or lexicographic, got '",
                          SanitizeText(order.substr(0, 40)), "'");
  if (options.prediction_glob().size() > kMaxGlobSize) {
    return MakeInputError("--prediction-glob: size ", options.prediction_glob().size(),
                          " bytes exceeds the maximum of ", kMaxGlobSize);
  }
  RETURN_IF_ERROR(ParseTrajectoryOptions(options.pose_convention(), options.quaternion_order(),
                                         /*is_reference=*/false)
                      .status());
  PredictionFormat format =
      GetDefaultFormat(metric_set.frame_kind(), metric_set.options().settings);
  format.match_options.conditions = metric_set.conditions();
  format.match_options.allow_missing = options.allow_missing();
  format.match_options.glob = options.prediction_glob();
  if (!order.empty())
    format.match_options.frame_order =
        order == "natural" ? FrameOrder::kNatural : FrameOrder::kLexicographic;
  return format;
}

uint64_t GetMaxFileSize(const MetricSet& metric_set, const SequenceInfo& sequence,
                        const FrameInfo& frame) {
  const uint64_t downscale = metric_set.options().settings.downscale();
  const uint64_t row_count = sequence.rows_size() + sequence.timestamps_size();
  switch (metric_set.frame_kind()) {
    case FrameKind::kDepth:
      return GetFrameSize(frame).pixel_count() * kMaxPixelRatio * sizeof(double);
    case FrameKind::kImage:
      return GetFrameSize(frame).pixel_count() * downscale * downscale * 4 * sizeof(double);
    case FrameKind::kTrajectory:
      // Enough for a method that tracks every frame of the video, and for COLMAP's lists of points.
      return (uint64_t{16} << 20) + (row_count << 12) +
             std::min(row_count << 19, uint64_t{256} << 20);
    case FrameKind::kMatches:
      return kMaxTableRows * 4 * 26;  // numpy.savetxt writes 26 bytes for each number.
  }
  std::unreachable();
}

}  // namespace endoeval
