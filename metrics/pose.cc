// Absolute and relative trajectory errors. A sequence is one frame: its whole trajectory.
#include "base/text.h"
#include "metrics/metric_factories.h"
#include "metrics/trajectory_error.h"

namespace endoeval {
namespace {

std::vector<MetricDescriptor> MakeDescriptors(const std::string& unit) {
  const auto describe_distance = [&](const char* name, const char* label, const char* description,
                                     bool is_secret = false) {
    return MetricDescriptor{
        name, label, unit,     Direction::kLowerIsBetter, unit == "mm" ? 3 : 6, description,
        1e-9, 2e-6,  is_secret};
  };
  const auto describe_angle = [](const char* name, const char* label, const char* description) {
    return MetricDescriptor{name, label,       "°",  Direction::kLowerIsBetter,
                            3,    description, 1e-9, 2e-6};
  };
  return {
      describe_distance("ate", "ATE",
                        "Mean distance from the reference after a similarity alignment."),
      describe_distance("ate_rmse", "ATE RMSE", "Root mean square of that distance."),
      {"registered", "Registered", "", Direction::kHigherIsBetter, 3,
       "Fraction of the frames that have a pose.", 1e-9, 0},
      describe_distance("ate_registered", "ATE, registered",
                        "ATE over the registered frames alone, which rewards leaving frames out.",
                        /*is_secret=*/true),
      describe_distance("rpe_trans_1", "RPE 1", "Mean relative translation error over 1 frame."),
      describe_angle("rpe_rot_1", "Rot 1", "Mean relative rotation error over 1 frame."),
      describe_distance("rpe_trans_10", "RPE 10",
                        "Mean relative translation error over 10 frames."),
      describe_angle("rpe_rot_10", "Rot 10", "Mean relative rotation error over 10 frames."),
      describe_distance("rpe_trans_20", "RPE 20",
                        "Mean relative translation error over 20 frames."),
      describe_angle("rpe_rot_20", "Rot 20", "Mean relative rotation error over 20 frames."),
      describe_distance("rpe_trans_40", "RPE 40",
                        "Mean relative translation error over 40 frames."),
      describe_angle("rpe_rot_40", "Rot 40", "Mean relative rotation error over 40 frames."),
  };
}

Values ScoreTrajectory(const PosePairs& pairs, WarningCounters& counters) {
  if (pairs.reference.empty()) return {};
  const int64_t unregistered_count = pairs.CountUnregistered();
  counters.Add("unregistered", unregistered_count);
  counters.Add("missing", unregistered_count == std::ssize(pairs.reference));
  const TrajectoryError error = CompareTrajectories(pairs.reference, pairs.predicted);
  Values values = {
      error.ate, error.ate_rmse,
      1 - static_cast<double>(unregistered_count) / static_cast<double>(pairs.reference.size()),
      error.ate_registered};
  for (size_t i = 0; i < kRpeSteps.size(); ++i)
    values.insert(values.end(), {error.rpe_translation[i], error.rpe_degrees[i]});
  return values;
}

class PoseMetric final : public Metric {
 public:
  explicit PoseMetric(const ScoringOptions& options)
      : Metric(options, MakeDescriptors(options.settings.unit())) {}

  absl::StatusOr<std::vector<PairScore>> ScoreBatch(std::span<const FramePair> pairs,
                                                    const ExecutionContext& /*context*/,
                                                    WarningCounters& counters) const override {
    std::vector<PairScore> scores;
    for (const FramePair& pair : pairs)
      scores.push_back({ScoreTrajectory(pair.GetPosePairs(), counters)});
    return scores;
  }

  std::vector<std::string> FormatWarnings(const WarningCounters& counters,
                                          int64_t /*frame_count*/) const override {
    std::vector<std::string> warnings;
    if (const int64_t count = counters.Get("unregistered"); count > 0) {
      warnings.push_back(absl::StrCat("no finite pose for ", FormatCount(count, "frame"),
                                      "; each takes the last registered pose before it"));
    }
    if (const int64_t count = counters.Get("missing"); count > 0) {
      warnings.push_back(absl::StrCat("no pose at all for ", FormatCount(count, "sequence"),
                                      "; each counts as a stationary camera"));
    }
    return warnings;
  }
};

}  // namespace

std::unique_ptr<Metric> CreatePoseMetric(const ScoringOptions& options) {
  return std::make_unique<PoseMetric>(options);
}

}  // namespace endoeval
