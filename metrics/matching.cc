// Feature matching between the endoscopes, scored by the rotation that the matches imply.
#include <Eigen/Eigenvalues>
#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "base/text.h"
#include "metrics/essential.h"
#include "metrics/metric_factories.h"

namespace endoeval {
namespace {

constexpr double kDegreesPerRadian = 180 / std::numbers::pi;

// Sizes to which matchers commonly resize. A negative size divides the reference's.
constexpr Size kCommonSizes[] = {{-1, -1}, {-2, -2}, {-4, -4}, {640, 480}, {512, 512}, {1024, 768}};

// In a frame's values, the estimate's quaternion follows the metrics. It is NaN unless the rig is
// static.
enum Column : int { kRotationError, kErrorDeviation, kDrift, kInliers, kInlierRate, kQuaternion };
constexpr int kFrameColumnCount = kQuaternion + 4;

Size ResolveCommonSize(Size size, Size image_size) {
  return size.width > 0 ? size
                        : Size{image_size.width / -size.width, image_size.height / -size.height};
}

// Names the counter of frames that fit far better at `common_size`.
std::string GetSizeCounterName(Size common_size) { return "fits_" + FormatSize(common_size); }

double ComputeRotationError(const std::optional<RotationEstimate>& estimate, const RigFrame& rig) {
  if (!estimate) return 180;
  return kDegreesPerRadian * Eigen::Quaterniond(estimate->rotation.data())
                                 .angularDistance(Eigen::Quaterniond(rig.rotation.data()));
}

// `error` is the rotation error of the matches under the options in force.
void DiagnoseImageSize(const PreparedMatches& matches, const RigFrame& rig, double error,
                       WarningCounters& counters) {
  const Size image_size = *matches.image_size;
  const std::vector<PixelPair>& pairs = matches.stored_pairs;
  counters.Add("diagnosed");
  counters.Add("image_width", image_size.width);
  counters.Add("image_height", image_size.height);
  if (error < 3) return;
  std::optional<Size> best_size;
  double best_error = error / 4;
  for (const Size common_size : kCommonSizes) {
    const Size source_size = ResolveCommonSize(common_size, image_size);
    if (source_size.pixel_count() == 0 || 4 * CountPairsOutside(pairs, source_size) > pairs.size())
      continue;
    const double other_error = ComputeRotationError(
        EstimateRotation(ResizePairs(pairs, source_size, image_size), rig.intrinsics), rig);
    if (other_error < best_error)
      std::tie(best_size, best_error) = std::pair(common_size, other_error);
  }
  if (best_size) counters.Add(GetSizeCounterName(*best_size));
}

PairScore ScoreMatches(const FramePair& pair, WarningCounters& counters) {
  const PreparedMatches& matches = pair.GetMatches();
  const RigFrame& rig = pair.reference.GetValues<RigFrame>()[0];
  const auto is_normalized = [](float position) { return std::abs(position) < 2; };
  if (matches.pairs.size() < kMinMatchCount) {
    counters.Add("too_few");
  } else if (std::ranges::all_of(matches.stored_pairs | std::views::join, is_normalized)) {
    counters.Add("normalized");
  }
  const std::optional<RotationEstimate> estimate = EstimateRotation(matches.pairs, rig.intrinsics);
  Values values(kFrameColumnCount, NAN);
  values[kRotationError] = ComputeRotationError(estimate, rig);
  values[kInliers] = estimate ? estimate->inlier_count : 0;
  values[kInlierRate] = estimate ? values[kInliers] / static_cast<double>(matches.pairs.size()) : 0;
  if (estimate && rig.is_static != 0) std::ranges::copy(estimate->rotation, &values[kQuaternion]);
  if (pair.diagnosis == Diagnosis::kFull && matches.image_size)
    DiagnoseImageSize(matches, rig, values[kRotationError], counters);
  return {std::move(values), /*is_blank=*/!estimate};
}

std::vector<MetricDescriptor> MakeDescriptors() {
  using enum Direction;
  return {
      {"rot_err", "Rotation error", "°", kLowerIsBetter, 3,
       "Angle between the estimated and the reference rotation; 180 where the estimate fails."},
      {"rot_err_std", "Deviation", "°", kLowerIsBetter, 3,
       "Standard deviation of the rotation error within a sequence."},
      {"drift", "Drift", "°", kLowerIsBetter, 3,
       "Mean angle between each estimate and their mean, where the cameras are static."},
      {"inliers", "Inliers", "", kHigherIsBetter, 1,
       "Number of matches that are inliers of the estimate."},
      {"inlier_rate", "Inlier rate", "", kHigherIsBetter, 3,
       "Fraction of the matches that are inliers of the estimate."},
  };
}

class MatchingMetric final : public Metric {
 public:
  explicit MatchingMetric(const ScoringOptions& options) : Metric(options, MakeDescriptors()) {}

  absl::StatusOr<std::vector<PairScore>> ScoreBatch(std::span<const FramePair> pairs,
                                                    const ExecutionContext& /*context*/,
                                                    WarningCounters& counters) const override {
    std::vector<PairScore> scores;
    for (const FramePair& pair : pairs) scores.push_back(ScoreMatches(pair, counters));
    return scores;
  }

  Values CombineFrames(std::span<const Values> frames) const override {
    Values values = ComputeColumnMeans(frames);
    values.resize(kQuaternion);
    double variance = 0;
    std::vector<Eigen::Vector4d> estimates;
    Eigen::Matrix4d scatter = Eigen::Matrix4d::Zero();
    for (const Values& frame : frames) {
      variance += std::pow(frame[kRotationError] - values[kRotationError], 2) /
                  static_cast<double>(frames.size());
      if (std::isnan(frame[kQuaternion])) continue;
      estimates.emplace_back(&frame[kQuaternion]);
      scatter += estimates.back() * estimates.back().transpose();
    }
    values[kErrorDeviation] = std::sqrt(variance);
    if (estimates.empty()) return values;
    // The mean rotation is the scatter matrix's principal eigenvector (Markley et al. 2007).
    const Eigen::Quaterniond mean(Eigen::Vector4d(
        Eigen::SelfAdjointEigenSolver<Eigen::Matrix4d>(scatter).eigenvectors().col(3)));
    values[kDrift] = 0;
    for (const Eigen::Vector4d& estimate : estimates) {
      values[kDrift] += kDegreesPerRadian * mean.angularDistance(Eigen::Quaterniond(estimate)) /
                        static_cast<double>(estimates.size());
    }
    return values;
  }

  std::vector<std::string> FormatWarnings(const WarningCounters& counters,
                                          int64_t /*frame_count*/) const override {
    std::vector<std::string> warnings;
    if (const int64_t count = counters.Get("too_few"); count > 0) {
      warnings.push_back(absl::StrCat("fewer than ", kMinMatchCount, " matches in ",
                                      FormatCount(count, "frame"),
                                      "; each counts as an error of 180 degrees"));
    }
    if (const int64_t count = counters.Get("normalized"); count > 0) {
      warnings.push_back(absl::StrCat("all positions are below 2 in ", FormatCount(count, "frame"),
                                      "; they must be pixels, not normalised"));
    }
    const int64_t diagnosed_count = counters.Get("diagnosed");
    for (const Size common_size : kCommonSizes) {
      if (2 * counters.Get(GetSizeCounterName(common_size)) <= diagnosed_count) continue;
      const Size image_size{static_cast<int>(counters.Get("image_width") / diagnosed_count),
                            static_cast<int>(counters.Get("image_height") / diagnosed_count)};
      warnings.push_back("the matches fit far better with " +
                         options().FormatOption(
                             "image_size", FormatSize(ResolveCommonSize(common_size, image_size))));
    }
    return warnings;
  }
};

}  // namespace

std::unique_ptr<Metric> CreateMatchingMetric(const ScoringOptions& options) {
  return std::make_unique<MatchingMetric>(options);
}

}  // namespace endoeval
