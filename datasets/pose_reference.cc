#include "datasets/pose_reference.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/parallel.h"
#include "base/text.h"
#include "datasets/directory_index.h"
#include "datasets/flag_names.h"
#include "datasets/in_memory_reference.h"
#include "datasets/rig.h"
#include "io/trajectory.h"
#include "metrics/geometry_preparation.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

const StemPreference& GetReferenceStems() {
  static const auto* const stems = new StemPreference{
      {"pose"}, {"groundtruth"}, {"poses", "trajectory"}, {"images"}, {"pose_predictions"}};
  return *stems;
}

bool HasKnownStem(const std::string& path) {
  return std::ranges::contains(GetReferenceStems() | std::views::join, std::string(GetStem(path)));
}

struct ReferenceTrajectory {
  std::vector<Pose> poses;  // None if the task cannot use the sequence.
  uint64_t file_id = 0;
};

// Directories with a trajectory under a known name; if there is none, those with any candidate.
absl::StatusOr<Layout> FindPoseLayout(const ReferenceSource& source) {
  const auto is_candidate = [&](const std::string& name) {
    return std::ranges::contains(GetTrajectoryExtensions(), GetExtension(name)) &&
           MatchesGlob(source.glob(), name);
  };
  ASSIGN_OR_RETURN(const FileTree tree, FileTree::Open(source.path()));
  const bool has_known_stem = std::ranges::any_of(
      tree.listing().files,
      [&](const ListedFile& file) { return is_candidate(file.name) && HasKnownStem(file.name); });
  return FindLayout(source, [&](const std::string& name) {
    return is_candidate(name) && (!has_known_stem || HasKnownStem(name));
  });
}

absl::StatusOr<fs::path> FindTrajectoryFile(const fs::path& path, const std::string& glob) {
  if (std::error_code error; !fs::is_directory(path, error)) return path;
  ASSIGN_OR_RETURN(const std::vector<FileRegion> files,
                   ListFrameFiles(path, GetTrajectoryExtensions()));
  std::vector<std::string> names, candidates;
  for (const FileRegion& file : files) {
    if (file.path.filename() != "K.txt" && MatchesGlob(glob, file.name))
      names.push_back(file.path.filename());
  }
  for (const size_t i : SelectPreferredFiles(names, GetReferenceStems()))
    candidates.push_back(names[i]);
  if (candidates.size() == 1) return path / candidates[0];
  if (candidates.empty())
    return MakeInputError(path.string(), " has no trajectory, such as pose.txt");
  return MakeInputError(path.string(), " has several trajectories (", JoinTruncated(candidates),
                        "); select one with --reference-glob");
}

// As the release's converter exports them: relative to the first frame in the valid range.
absl::StatusOr<std::vector<Pose>> ReadReleasePoses(const fs::path& directory) {
  ASSIGN_OR_RETURN(std::optional<RigPoses> rig, ReadReleaseRig(directory));
  if (!rig || rig->is_static) return std::vector<Pose>();
  std::optional<Pose> inverse_of_first;
  for (Pose& pose : rig->poses) {
    // Such a row stays listed, so that a prediction for it is not taken as misnumbered.
    if (!rig->IsValidFrame(pose.frame)) pose = {pose.frame, {NAN, 0, 0}};
    if (!pose.IsKnown()) continue;
    if (!inverse_of_first) inverse_of_first = InvertPose(pose);
    pose = ComposePoses(*inverse_of_first, pose);
  }
  return std::move(rig->poses);
}

absl::StatusOr<ReferenceTrajectory> ReadSequence(const SequenceDirectory& directory,
                                                 LayoutKind kind, const ReferenceIndex& index) {
  const ReferenceSource& source = index.source();
  ReferenceTrajectory result;
  double scale = index.settings().has_reference_scale() ? index.settings().reference_scale() : 1;
  if (std::error_code error;
      kind == LayoutKind::kRelease && !fs::exists(directory.path / "pose.txt", error)) {
    ASSIGN_OR_RETURN(result.poses, ReadReleasePoses(directory.path));
    result.file_id = GetFileId(directory.path / "trajectory_poses.txt");
    if (index.settings().has_reference_scale())
      scale /= kMillimetersPerMeter;  // It applies to stored values.
  } else {
    ASSIGN_OR_RETURN(const TrajectoryOptions options,
                     ParseTrajectoryOptions(source.pose_convention(), source.quaternion_order(),
                                            /*is_reference=*/true));
    ASSIGN_OR_RETURN(const fs::path path, FindTrajectoryFile(directory.path, source.glob()));
    ASSIGN_OR_RETURN(Trajectory trajectory,
                     AnnotateStatus(path, ReadTrajectory(MakeFileRegion(path), options)));
    result = {std::move(trajectory.poses), GetFileId(path)};
    if (result.poses.empty()) return MakeInputError(path.string(), " has no row");
    if (kind == LayoutKind::kChallenge && result.poses.size() == 2 && result.poses[1].frame == 1)
      return MakeInputError(path.string(),
                            " holds the poses of the two endoscopes, not a row for each frame");
  }
  RETURN_IF_ERROR(AnnotateStatus(
      directory.name,
      ScalePositions(result.poses, scale, {.option_formatter = FormatOptionAsFlag})));
  return result;
}

}  // namespace

const std::vector<std::string>& GetTrajectoryExtensions() {
  static const auto* const extensions =
      new std::vector<std::string>{".txt", ".csv", ".npy", ".npz", ".freiburg", ".tum", ".kitti"};
  return *extensions;
}

absl::StatusOr<std::unique_ptr<Reference>> OpenPoseReference(ReferenceIndex index) {
  ASSIGN_OR_RETURN(Layout layout, FindPoseLayout(index.source()));
  std::vector<ReferenceTrajectory> trajectories(layout.sequences.size());
  RETURN_IF_ERROR(ParallelFor(
      trajectories.size(), GetCoreCount(), [&](size_t i, int /*thread*/) -> absl::Status {
        ASSIGN_OR_RETURN(trajectories[i], ReadSequence(layout.sequences[i], layout.kind, index));
        return absl::OkStatus();
      }));
  std::vector<std::string> skipped_names;
  for (const auto& [directory, trajectory] : std::views::zip(layout.sequences, trajectories)) {
    if (trajectory.poses.empty()) skipped_names.push_back(directory.name);
    index.add_source_file_ids(trajectory.file_id);
  }
  if (skipped_names.size() == trajectories.size())
    return MakeInputError(index.source().path(),
                          " has no sequence with dynamic poses or a pose.txt");
  layout.AddWarning("found no dynamic poses and left out", skipped_names);

  auto reference = std::make_unique<InMemoryReference>(std::move(index), layout);
  for (auto [directory, trajectory] : std::views::zip(layout.sequences, trajectories)) {
    const std::vector<Pose> poses = std::move(trajectory.poses);
    if (poses.empty()) continue;
    SequenceInfo& sequence = reference->AddSequence(directory);
    const bool has_seconds = DetectPoseIndex(poses) == PoseIndex::kSeconds;
    for (const Pose& pose : poses | std::views::filter(&Pose::IsKnown))
      has_seconds ? sequence.add_timestamps(pose.frame)
                  : sequence.add_rows(static_cast<int64_t>(pose.frame));
    reference->AddFrame<Pose>("pose", poses, sequence.rows_size() + sequence.timestamps_size());
  }
  return reference;
}

}  // namespace endoeval
