#include "metrics/pose_pairing.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace endoeval {
namespace {

// Unix time in a double is exact to 2.4e-7 s.
constexpr double kRoundingSeconds = 1e-6;
constexpr double kMaxOffsetSeconds = 0.01 + kRoundingSeconds;
constexpr double kMaxGapSeconds = 0.1 + kRoundingSeconds;
constexpr double kMaxSecondsFromPair = 0.25;

// The element of `poses` whose frame is nearest to `frame`, or null if it is farther than
// `max_offset`. `poses` is sorted.
const Pose* FindNearest(std::span<const Pose> poses, double frame, double max_offset) {
  auto nearest = std::ranges::lower_bound(poses, frame, {}, &Pose::frame);
  if (nearest != poses.begin() &&
      (nearest == poses.end() || frame - nearest[-1].frame <= nearest->frame - frame))
    --nearest;
  return nearest != poses.end() && std::abs(nearest->frame - frame) <= max_offset ? &*nearest
                                                                                  : nullptr;
}

// Assigns to rows without frame numbers those of all reference rows, or of the finite ones.
absl::Status AssignFrames(std::span<const Pose> reference, const ScoringOptions& options,
                          Trajectory& prediction) {
  std::vector<Pose>& poses = prediction.poses;
  const auto known_count = static_cast<size_t>(std::ranges::count_if(reference, &Pose::IsKnown));
  if (poses.size() != reference.size() && poses.size() != known_count) {
    const bool is_relative = prediction.is_chained;
    return MakeInputError(
        "got ", poses.size() - (is_relative ? 1 : 0), is_relative ? " relative" : "",
        " rows without frame numbers for ", reference.size(), " frames; ",
        is_relative ? "expected a row for each step between them"
        : poses.size() + 1 == reference.size()
            ? "if they are steps, use " + options.FormatOption("pose_convention", "relative")
            : "expected a row for every frame, or the frame number first in each row");
  }
  auto pose = poses.begin();
  for (const Pose& row : reference) {
    if (row.IsKnown() || poses.size() == reference.size()) pose++->frame = row.frame;
  }
  return absl::OkStatus();
}

// For each reference row, the nearest of the predictions to which it is the nearest, or null. Also
// returns the first prediction that has no reference row, or null.
std::pair<std::vector<const Pose*>, const Pose*> FindPairedPoses(std::span<const Pose> reference,
                                                                 std::span<const Pose> poses,
                                                                 double max_offset) {
  std::vector<const Pose*> paired_poses(reference.size());
  const Pose* first_unpaired = nullptr;
  size_t next = 0;  // Both are sorted, so each search starts where the last one ended.
  for (const Pose& pose : poses) {
    while (next + 1 < reference.size() && reference[next + 1].frame <= pose.frame) ++next;
    const Pose* row =
        FindNearest(reference.subspan(next, std::min<size_t>(2, reference.size() - next)),
                    pose.frame, max_offset);
    if (row == nullptr) {
      if (first_unpaired == nullptr) first_unpaired = &pose;
      continue;
    }
    const Pose*& paired_pose = paired_poses[row - reference.data()];
    if (paired_pose == nullptr ||
        std::abs(pose.frame - row->frame) < std::abs(paired_pose->frame - row->frame))
      paired_pose = &pose;
  }
  return {paired_poses, first_unpaired};
}

// Finds the reference rows that lie between two predictions, as where the reference has a higher
// rate.
class GapDetector {
 public:
  GapDetector(std::span<const Pose> poses, std::span<const Pose* const> paired_poses) {
    std::ranges::copy_if(poses, std::back_inserter(finite_), &Pose::IsKnown);
    for (const Pose* paired_pose : paired_poses) {
      if (paired_pose != nullptr && paired_pose->IsKnown()) paired_.push_back(*paired_pose);
    }
  }

  bool IsBetweenPredictions(double seconds) const {
    const auto after = std::ranges::upper_bound(finite_, seconds, {}, &Pose::frame);
    // Predictions that pair with nothing could otherwise remove any part of the reference.
    return after != finite_.begin() && after != finite_.end() &&
           after->frame - after[-1].frame <= kMaxGapSeconds &&
           FindNearest(paired_, seconds, kMaxSecondsFromPair) != nullptr;
  }

 private:
  std::vector<Pose> finite_, paired_;
};

}  // namespace

absl::StatusOr<PosePairs> PairPoses(std::span<const Pose> reference, Trajectory prediction,
                                    const ScoringOptions& options) {
  std::vector<Pose>& rows = prediction.poses;
  const bool has_seconds = DetectPoseIndex(reference) == PoseIndex::kSeconds;
  if (prediction.index == PoseIndex::kRowNumber) {
    RETURN_IF_ERROR(AssignFrames(reference, options, prediction));
  } else if (!rows.empty() && has_seconds != (prediction.index == PoseIndex::kSeconds)) {
    return MakeInputError(
        has_seconds ? "the prediction has frame numbers, but the reference has timestamps"
                    : "the prediction has timestamps, but the reference has frame numbers",
        "; use the reference's, or none");
  } else if (prediction.is_chained && rows.size() == reference.size() && rows.size() > 1 &&
             rows.end()[-2].frame == reference.end()[-2].frame) {
    rows.back().frame = reference.back().frame;  // No row states the frame after the last step.
  }

  PosePairs pairs{.storage = std::make_unique<const std::vector<Pose>>(std::move(rows))};
  const auto [paired_poses, first_unpaired] =
      FindPairedPoses(reference, *pairs.storage, has_seconds ? kMaxOffsetSeconds : 0);
  std::optional<GapDetector> gaps;
  if (has_seconds) gaps.emplace(*pairs.storage, paired_poses);
  for (const auto [row, paired_pose] : std::views::zip(reference, paired_poses)) {
    if (!row.IsKnown() || (paired_pose == nullptr && gaps && gaps->IsBetweenPredictions(row.frame)))
      continue;
    if (paired_pose == nullptr && first_unpaired != nullptr && !has_seconds) {
      return MakeInputError("misnumbered frames: there is a row for frame ",
                            static_cast<int64_t>(first_unpaired->frame),
                            ", which the reference does not list, and none for frame ",
                            static_cast<int64_t>(row.frame),
                            ". Use the frames' own numbers, not their positions.");
    }
    pairs.reference.push_back(row);
    pairs.predicted.push_back(paired_pose != nullptr && paired_pose->IsKnown() ? paired_pose
                                                                               : nullptr);
  }
  if (has_seconds && first_unpaired != nullptr &&
      std::ranges::count(paired_poses, nullptr) == std::ssize(paired_poses))
    return MakeInputError("no timestamp within 0.01 s of one of the reference's");
  return pairs;
}

}  // namespace endoeval
