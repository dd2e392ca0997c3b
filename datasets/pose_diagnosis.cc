#include "datasets/pose_diagnosis.h"

#include <ranges>

#include "metrics/trajectory_error.h"

namespace endoeval {
namespace {

// The relative pose errors as fractions of those of a stationary camera, summed. NaN if the
// trajectory pairs with no row.
double ComputeMisfit(std::span<const Pose> reference, absl::StatusOr<Trajectory> trajectory) {
  if (!trajectory.ok()) return NAN;
  const absl::StatusOr<PosePairs> pairs = PairPoses(reference, *std::move(trajectory), {});
  if (!pairs.ok() || pairs->reference.empty()) return NAN;
  const TrajectoryError error = CompareTrajectories(pairs->reference, pairs->predicted);
  const std::vector<const Pose*> unregistered(pairs->reference.size());
  const TrajectoryError motion = CompareTrajectories(pairs->reference, unregistered);
  const size_t step = std::isnan(error.rpe_translation[1]) ? 0 : 1;
  return error.rpe_translation[step] / (motion.rpe_translation[step] + 1e-12) +
         error.rpe_degrees[step] / (motion.rpe_degrees[step] + 1e-6);
}

auto ListFlagValues() {
  return std::views::cartesian_product(kPoseConventionNames, kQuaternionOrderNames);
}

// Also the name of the counter of sequences that fit far better with these flags.
std::string FormatFlags(const char* convention, const char* order) {
  return absl::StrCat("--pose-convention ", convention, " --quaternion-order ", order);
}

}  // namespace

void DiagnoseTrajectory(const FileRegion& file, const Trajectory& trajectory,
                        std::span<const Pose> reference, WarningCounters& counters) {
  counters.Add("diagnosed");
  const double misfit = ComputeMisfit(reference, trajectory);
  if (!(misfit > 0.8)) return;
  std::string best_flags;
  double best_misfit = misfit / 2;
  for (const auto [convention, order] : ListFlagValues()) {
    const double other_misfit = ComputeMisfit(
        reference,
        ReadTrajectory(file, *ParseTrajectoryOptions(convention, order, /*is_reference=*/false)));
    if (other_misfit < best_misfit)
      std::tie(best_flags, best_misfit) = std::pair(FormatFlags(convention, order), other_misfit);
  }
  if (!best_flags.empty()) counters.Add(best_flags);
}

std::vector<std::string> FormatTrajectoryWarnings(const WarningCounters& counters) {
  std::vector<std::string> warnings;
  for (const auto [convention, order] : ListFlagValues()) {
    if (const std::string flags = FormatFlags(convention, order);
        2 * counters.Get(flags) > counters.Get("diagnosed"))
      warnings.push_back("the predictions fit far better with " + flags);
  }
  return warnings;
}

}  // namespace endoeval
