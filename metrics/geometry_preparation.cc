#include "metrics/geometry_preparation.h"

#include <algorithm>
#include <format>
#include <numeric>
#include <ranges>

namespace endoeval {
namespace {

constexpr Size kImedImageSize{1280, 1024};

// Chaining relative steps can add up values of kMaxCoordinate.
constexpr double kMaxChainedCoordinate = 1e10 * kMaxCoordinate;

bool IsFinite(double value) { return std::isfinite(value); }
bool ExceedsMaxCoordinate(double value) { return std::abs(value) > kMaxCoordinate; }

// Leaves a unit quaternion's bits unchanged. Returns false if it has no direction.
bool NormalizeQuaternion(Quaternion& quaternion) {
  const double norm =
      std::sqrt(std::inner_product(quaternion.begin(), quaternion.end(), quaternion.begin(), 0.0));
  if (!std::isnormal(norm)) return false;
  if (std::abs(norm - 1) > 1e-9) {
    for (double& component : quaternion) component /= norm;
  }
  return true;
}

// Establishes the invariants of Pose and Trajectory, which a caller's data may lack.
absl::Status NormalizePoses(std::span<Pose> poses, PoseIndex index) {
  for (auto [row, pose] : std::views::enumerate(poses)) {
    if (index == PoseIndex::kRowNumber) pose.frame = static_cast<double>(row);
    if (!(std::abs(pose.frame) <= 0x1p54) || (row > 0 && pose.frame <= poses[row - 1].frame))
      return MakeInputError("pose ", row, ": frames must be finite and increasing, got ",
                            std::format("{}", pose.frame));
    if (!std::ranges::all_of(pose.position, IsFinite) ||
        !std::ranges::all_of(pose.rotation, IsFinite)) {
      pose.position[0] = NAN;
    } else if (std::ranges::any_of(pose.position, [](double value) {
                 return std::abs(value) > kMaxChainedCoordinate;
               })) {
      return MakeInputError("pose ", row, ": a coordinate exceeds the maximum of ",
                            kMaxChainedCoordinate);
    } else if (!NormalizeQuaternion(pose.rotation)) {
      return MakeInputError("pose ", row, ": the quaternion is zero");
    }
  }
  return absl::OkStatus();
}

// The size of the images to which the intrinsics refer: the reference's, or else iMED's if the
// principal point fits it.
std::optional<Size> GetImageSize(const PreparedFrame& reference, const Intrinsics& intrinsics) {
  if (reference.size.width > 0) return reference.size;
  if (FitsPrincipalPoint(kImedImageSize, intrinsics.first, 0.08)) return kImedImageSize;
  return std::nullopt;
}

// The largest size that the principal points suggest.
Size EstimateMaxImageSize(const Intrinsics& intrinsics) {
  const auto estimate_side = [&](size_t index) {
    return static_cast<int>(
        std::clamp(2.5 * std::max(intrinsics.first[index], intrinsics.second[index]), 1.0,
                   double{kMaxSideLength}));
  };
  return {estimate_side(2), estimate_side(5)};
}

}  // namespace

absl::Status ScalePositions(std::span<Pose> poses, double scale, const ScoringOptions& options) {
  for (Pose& pose : poses) {
    for (double& coordinate : pose.position) coordinate *= scale;
    if (std::ranges::any_of(pose.position, ExceedsMaxCoordinate)) {
      return MakeInputError(options.FormatOption("reference_scale", absl::StrCat(scale)),
                            " takes a position above the maximum of ", kMaxCoordinate);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<PreparedFrame> PrepareTrajectoryReference(const Trajectory& trajectory,
                                                         const ScoringOptions& options,
                                                         Arena& arena) {
  if (trajectory.poses.empty()) return MakeInputError("the trajectory is empty");
  const std::span poses(arena.AllocateArray<Pose>(trajectory.poses.size()),
                        trajectory.poses.size());
  std::ranges::uninitialized_copy(trajectory.poses, poses);
  RETURN_IF_ERROR(NormalizePoses(poses, trajectory.index));
  if (options.settings.has_reference_scale())
    RETURN_IF_ERROR(ScalePositions(poses, options.settings.reference_scale(), options));
  PreparedFrame frame{.valid_count = std::ranges::count_if(poses, &Pose::IsKnown)};
  frame.SetValues<Pose>(poses);
  return frame;
}

absl::StatusOr<FramePair> PrepareTrajectoryPair(const PreparedFrame& reference,
                                                Trajectory trajectory,
                                                const ScoringOptions& options) {
  RETURN_IF_ERROR(NormalizePoses(trajectory.poses, trajectory.index));
  // A chained trajectory's last frame is extrapolated, so its index is already known.
  if (trajectory.index == PoseIndex::kFrameNumber && !trajectory.is_chained)
    trajectory.index = DetectPoseIndex(trajectory.poses);
  ASSIGN_OR_RETURN(PosePairs pairs,
                   PairPoses(reference.GetValues<Pose>(), std::move(trajectory), options));
  if (!pairs.reference.empty() && pairs.CountUnregistered() == std::ssize(pairs.reference) &&
      !options.prediction.allow_missing())
    return MakeInputError("no finite pose for any frame");
  return FramePair{reference, std::move(pairs)};
}

absl::StatusOr<PreparedFrame> PrepareRigReference(const ReferenceRig& reference, Arena& arena) {
  RigFrame* rig = std::construct_at(arena.AllocateArray<RigFrame>(1), reference.rig);
  if (!IsCameraMatrix(rig->intrinsics.first) || !IsCameraMatrix(rig->intrinsics.second))
    return MakeInputError("expected camera matrices with rows fx s cx, 0 fy cy and 0 0 1");
  if (!NormalizeQuaternion(rig->rotation))
    return MakeInputError("the quaternion is zero or not finite");
  PreparedFrame frame{.valid_count = 1, .size = reference.image_size};
  frame.SetValues<RigFrame>({rig, 1});
  return frame;
}

absl::StatusOr<FramePair> PrepareMatchPair(const PreparedFrame& reference, Matches matches,
                                           const ScoringOptions& options) {
  const std::vector<PixelPair>& pairs = matches.pairs;
  if (!std::ranges::all_of(pairs | std::views::join, IsFinite))
    return MakeInputError("a match has a position that is not finite; remove such matches");
  const Intrinsics& intrinsics = reference.GetValues<RigFrame>()[0].intrinsics;
  const std::optional<Size> image_size = GetImageSize(reference, intrinsics);
  ASSIGN_OR_RETURN(const std::optional<Size> stated_size, options.ParseImageSize());
  if (stated_size && !image_size) {
    return MakeInputError(
        options.FormatOption("image_size"),
        " cannot be applied, because the reference has no image that gives its size");
  }
  const Size bounds = stated_size.value_or(image_size.value_or(EstimateMaxImageSize(intrinsics)));
  if (const size_t outside_count = CountPairsOutside(pairs, bounds);
      4 * outside_count > pairs.size()) {
    return MakeInputError(outside_count, " of ", pairs.size(), " matches are outside images of ",
                          FormatSize(bounds), "; ", options.FormatOption("image_size", "WxH"),
                          " states the size to which the coordinates refer");
  }
  if (const auto& size = matches.default_image_size; !stated_size && size && *size != bounds &&
                                                     pairs.size() >= 5 &&
                                                     CountPairsOutside(pairs, *size) == 0) {
    return MakeInputError("ambiguous image size: all matches are within ", FormatSize(*size),
                          ", to which their matcher resizes by default; use ",
                          options.FormatOption("image_size", FormatSize(*size)), " or ",
                          FormatSize(bounds));
  }
  std::vector<PixelPair> scaled_pairs =
      stated_size ? ResizePairs(pairs, *stated_size, *image_size) : pairs;
  return FramePair{reference,
                   PreparedMatches{std::move(matches.pairs), std::move(scaled_pairs), image_size}};
}

}  // namespace endoeval
