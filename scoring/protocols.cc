#include "scoring/protocols.h"

#include <google/protobuf/text_format.h>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "metrics/corruption_names.h"
#include "metrics/metric_factories.h"

namespace endoeval {
namespace {

v1::Settings ParseSettings(const std::string& text) {
  v1::Settings settings;
  if (!google::protobuf::TextFormat::ParseFromString(text, &settings)) throw std::logic_error(text);
  return settings;
}

v1::Settings AddCorruptions(v1::Settings settings) {
  for (const std::string_view name : kCorruptionNames) settings.add_corruptions(std::string(name));
  return settings;
}

std::vector<Protocol> MakeProtocolTable() {
  using enum FrameKind;
  using MetricList = std::vector<MetricFactory*>;
  const MetricList depth_metrics = {CreateDepthMetric};
  const MetricList robustness_metrics = {CreateRobustnessMetric};
  const MetricList view_metrics = {CreatePsnrSsimMetric, CreateLpipsMetric};
  const MetricList pose_metrics = {CreatePoseMetric};
  const MetricList matching_metrics = {CreateMatchingMetric};

  const v1::Settings scared = ParseSettings(R"(unit: "mm" min_depth: 0.001 max_depth: 150
      clamp_min: 0.001 clamp_max: 150 align: "median" average: "frames")");
  v1::Settings c3vd = ParseSettings(R"(unit: "mm" min_depth: 0.001 max_depth: 100
      clamp_min: 0.001 clamp_max: 100 align: "median" average: "frames")");
  c3vd.set_reference_scale(100.0 / 65535);
  return {
      {"imed-depth", "Depth on iMED, in metres", kDepth, depth_metrics, "abs_rel",
       ParseSettings(R"(unit: "m" min_depth: 0.002 max_depth: 0.2 clamp_min: 0.0001 clamp_max: 10
           align: "median" average: "sequences")")},
      {"scared-depth", "Depth on SCARED, in mm, as AF-SfMLearner scores it", kDepth, depth_metrics,
       "abs_rel", scared},
      {"c3vd-depth", "Depth on C3VD, in mm", kDepth, depth_metrics, "abs_rel", c3vd,
       "*_depth.tiff"},
      {"depth", "Depth in the unit in which it is stored", kDepth, depth_metrics, "abs_rel",
       ParseSettings(R"(unit: "" min_depth: 0.001 max_depth: 1e6 clamp_min: 0.001 clamp_max: 1e6
           align: "median" average: "frames")")},
      {"imed-robustness", "Depth under corruptions (DERS) on iMED, in mm", kDepth,
       robustness_metrics, "corrupted_abs_rel",
       AddCorruptions(ParseSettings(R"(unit: "mm" min_depth: 2 max_depth: 200 clamp_min: 0.1
           clamp_max: 10000 align: "median" average: "sequences")"))},
      {"scared-robustness", "Depth under corruptions (DERS) on SCARED-C", kDepth,
       robustness_metrics, "corrupted_abs_rel", AddCorruptions(scared)},
      {"imed-nvs", "Novel views on iMED, where the two endoscopes overlap", kImage, view_metrics,
       "psnr",
       ParseSettings(R"(downscale: 2 overlap: "geometric" ssim: "imed" average: "sequences")")},
      {"imed-nvs-baseline", "Novel views as the iMED challenge's baseline script scores them",
       kImage, view_metrics, "psnr",
       ParseSettings(R"(downscale: 2 overlap: "baseline" ssim: "imed" average: "sequences")"), "",
       "unit"},
      {"nvs", "Novel views on whole images", kImage, view_metrics, "psnr",
       ParseSettings(R"(downscale: 1 overlap: "none" ssim: "3dgs" average: "frames")")},
      {"imed-pose", "Camera trajectories on iMED", kTrajectory, pose_metrics, "ate_rmse",
       ParseSettings(R"(unit: "mm")")},
      {"pose", "Camera trajectories in the unit in which they are stored", kTrajectory,
       pose_metrics, "ate_rmse", ParseSettings(R"(unit: "")")},
      {"imed-matching", "Feature matches between iMED's two endoscopes", kMatches, matching_metrics,
       "rot_err", ParseSettings(R"(average: "sequences")")},
  };
}

}  // namespace

std::span<const Protocol> ListProtocols() {
  static const auto* const table = new std::vector<Protocol>(MakeProtocolTable());
  return *table;
}

absl::StatusOr<const Protocol*> FindProtocol(const std::string& name) {
  std::vector<std::string> names;
  for (const Protocol& protocol : ListProtocols()) {
    if (protocol.name == name) return &protocol;
    names.push_back(protocol.name);
  }
  return MakeInputError("unknown protocol '", SanitizeText(name), "'; expected one of ",
                        absl::StrJoin(names, ", "));
}

}  // namespace endoeval
