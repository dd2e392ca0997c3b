#include "report/flags.h"

#include "base/text.h"
#include "report/comparison.h"
#include "report/json.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

// The noise margin is 39 standard deviations for two baseline runs, and 4.1 for five.
constexpr size_t kRecommendedRunCount = 5;

}  // namespace

void PredictionFlags::Declare(Command command) {
  const char* group = "Predictions";
  command.AddOption("--kind", &kind, "The quantity stored in depth predictions")
      .SetChoices({"depth", "inverse-depth"})
      .SetGroup(group);
  command
      .AddOption("--scale", &scale, "Scale factor for depth predictions, such as 0.001 for mm to m")
      .SetValueName("X")
      .SetGroup(group);
  command
      .AddOption("--allow-missing", &allow_missing,
                 "Views and pose: assign the worst score to missing predictions")
      .SetGroup(group);
  command
      .AddOption("--prediction-glob", &glob, "Use only the files that match: '*.npy', 'ours_3000'")
      .SetValueName("GLOB")
      .SetGroup(group);
  command
      .AddOption("--frame-order", &frame_order,
                 "The order of a stack, or of files named by position")
      .SetChoices({"natural", "lexicographic"})
      .SetGroup(group);
  command
      .AddOption("--pose-convention", &pose_convention,
                 "Pose: the transform that each row stores (default camera-to-world)")
      .SetChoices({"camera-to-world", "world-to-camera", "relative"})
      .SetGroup(group);
  command
      .AddOption("--quaternion-order", &quaternion_order,
                 "Pose: component order, unless a header specifies it (default xyzw)")
      .SetChoices({"xyzw", "wxyz"})
      .SetGroup(group);
  command
      .AddOption("--image-size", &image_size,
                 "Matching: the image size that the coordinates refer to")
      .SetValueName("WxH")
      .SetGroup(group);
}

v1::PredictionOptions PredictionFlags::ToProto() const {
  v1::PredictionOptions options;
  options.set_inverse_depth(kind == "inverse-depth");
  if (scale && *scale != 1) options.set_scale(*scale);
  options.set_allow_missing(allow_missing);
  options.set_prediction_glob(SanitizeText(glob));
  options.set_frame_order(frame_order);
  options.set_pose_convention(pose_convention);
  options.set_quaternion_order(quaternion_order);
  options.set_image_size(SanitizeText(image_size));
  return options;
}

void OutputFlags::Declare(Command command, const std::vector<std::string>& further_formats) {
  const char* group = "Output";
  std::vector<std::string> formats = {"table", "json", "markdown", "latex", "junit"};
  formats.append_range(further_formats);
  command.AddOption("--json", &json, "Print JSON").SetGroup(group);
  command.AddOption("--format", &format, "Output format of a comparison or table")
      .SetChoices(formats)
      .SetGroup(group);
  command
      .AddOption("--tolerance", &gate.tolerances,
                 "Maximum allowed regression of a metric; may be repeated")
      .SetValueName("METRIC=X|METRIC=X%")
      .SetGroup(group);
  command
      .AddOption("--sequence-tolerance", &gate.sequence_tolerances,
                 "The same for each sequence; may be repeated")
      .SetValueName("METRIC=X|METRIC=X%")
      .SetGroup(group);
  command
      .AddOption("--confidence", &gate.confidence,
                 "Level of the prediction interval of several baseline runs (default 99)")
      .SetValueName("PERCENT")
      .SetGroup(group);
}

absl::Status OutputFlags::PrintResult(const v1::Result& result,
                                      std::span<const v1::Result> baselines) const {
  for (const std::string& warning : result.warnings()) PrintDiagnostic("warning: " + warning);
  if (baselines.empty()) return PrintOutput(json ? ToJson(result) : FormatResult(result));
  return PrintComparison(baselines, {&result, 1}, json ? ToJson(result) : "");
}

absl::Status OutputFlags::PrintComparison(std::span<const v1::Result> baselines,
                                          std::span<const v1::Result> candidates,
                                          const std::string& candidate_json) const {
  RETURN_IF_ERROR(PrintOutput(candidate_json));
  ASSIGN_OR_RETURN(const v1::Comparison comparison, CompareResults(baselines, candidates, gate));
  if (baselines.size() > 1 && baselines.size() < kRecommendedRunCount) {
    PrintDiagnostic(
        absl::StrCat("warning: ", baselines.size(),
                     " baseline runs give a wide noise margin, which may hide a regression; use ",
                     kRecommendedRunCount, " or more"));
  }
  if (candidate_json.empty()) {
    RETURN_IF_ERROR(PrintOutput(FormatComparison(json ? "json" : format, comparison)));
  } else {
    PrintDiagnostic(FormatComparison(format, comparison));
  }
  return CheckRegression(comparison);
}

absl::Status OutputFlags::CheckBaselineRequirement(bool has_baseline, bool has_table) const {
  if (has_baseline)
    return format == "csv" ? MakeInputError("--format csv applies to a table, not to --baseline")
                           : absl::OkStatus();
  if (!gate.tolerances.empty() || !gate.sequence_tolerances.empty() || gate.confidence)
    return MakeInputError("--tolerance, --sequence-tolerance and --confidence require --baseline");
  if (format == "table" || (has_table && format != "junit")) return absl::OkStatus();
  return MakeInputError("--format ", format,
                        " applies to a comparison here, and so requires --baseline");
}

absl::StatusOr<v1::Result> ReadResult(const std::string& path) {
  v1::Result result;
  RETURN_IF_ERROR(ReadJson(path, result));
  if (result.protocol().empty() || result.metrics().empty())
    return MakeInputError(path,
                          ": no result found; expected the --json output of `endoeval-score`, "
                          "`submit` or `status ID --wait`, for one set of predictions");
  return result;
}

}  // namespace endoeval
