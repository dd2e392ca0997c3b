#include "io/trajectory.h"

#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>
#include <format>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "io/colmap.h"
#include "io/npy_header.h"
#include "io/numeric_array.h"
#include "io/pose_columns.h"

namespace endoeval {
namespace {

// The index of `value` in `names`.
absl::StatusOr<int> ParseChoice(const char* flag, std::span<const char* const> names,
                                const std::string& value) {
  const auto found = std::ranges::find(names, value);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  return MakeInputError(flag, " must be one of ", absl::StrJoin(names, ", "), "; got '",
                        SanitizeText(value.substr(0, 40)), "'");
}

// `values` is qx qy qz qw tx ty tz, or a 3x4 matrix in row-major order.
absl::Status SetTransform(std::span<const double> values, Pose& pose) {
  if (!std::ranges::all_of(values, [](double v) { return std::isfinite(v); })) {
    pose.position[0] = NAN;
    return absl::OkStatus();
  }
  if (std::ranges::any_of(values, [](double v) { return std::abs(v) > kMaxCoordinate; }))
    return MakeInputError("a value exceeds the maximum of ", kMaxCoordinate);
  Eigen::Map<Eigen::Quaterniond> quaternion(pose.rotation.data());
  if (values.size() == 7) {
    pose.position = {values[4], values[5], values[6]};
    quaternion.coeffs() = Eigen::Vector4d(values.data());
    if ((quaternion.coeffs().array() == 0).all()) return MakeInputError("quaternion of zeros");
    quaternion.coeffs().stableNormalize();
    return absl::OkStatus();
  }
  const Eigen::Matrix3d rotation =
      Eigen::Map<const Eigen::Matrix<double, 3, 4, Eigen::RowMajor>>(values.data()).leftCols<3>();
  if (rotation.determinant() <= 0 || !(rotation * rotation.transpose()).isIdentity(1e-2))
    return MakeInputError("the matrix is not a rotation");
  pose.position = {values[3], values[7], values[11]};
  quaternion = Eigen::Quaterniond(rotation).normalized();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Pose>> ReadRows(const Table& table, const PoseColumns& columns,
                                           bool is_reference) {
  std::vector<Pose> poses;
  poses.reserve(table.row_count());
  std::vector<double> values(columns.transform.size());
  for (size_t row = 0; row < table.row_count(); ++row) {
    const std::span<const double> cells = table.GetRow(row);
    for (size_t i = 0; i < values.size(); ++i) values[i] = cells[columns.transform[i]];
    Pose pose{columns.index ? cells[*columns.index] : static_cast<double>(row)};
    absl::Status status = SetTransform(values, pose);
    if (std::isnan(pose.frame) && !pose.IsKnown()) continue;  // An empty row.
    if (!(std::abs(pose.frame) < 0x1p53))
      status = MakeInputError("expected a frame number or seconds, got ", pose.frame);
    if (!status.ok()) return AnnotateStatus(table.FormatLocation(row), status);
    poses.push_back(pose);
  }
  if (!std::ranges::is_sorted(poses, {}, &Pose::frame))
    std::ranges::stable_sort(poses, {}, &Pose::frame);
  // Motion capture can give two samples one timestamp, as in TUM's fr2/desk. The first is kept.
  if (is_reference && DetectPoseIndex(poses) == PoseIndex::kSeconds)
    poses.erase(std::ranges::unique(poses, {}, &Pose::frame).begin(), poses.end());
  if (const auto repeated = std::ranges::adjacent_find(poses, {}, &Pose::frame);
      repeated != poses.end())
    return MakeInputError("two rows for frame ", std::format("{}", repeated->frame));
  return poses;
}

// Step i takes points from camera i to camera i + 1, whose frame is that of the next step. After a
// step that is not finite, the camera is unknown and the chain continues from the last known one.
std::vector<Pose> ChainSteps(const std::vector<Pose>& steps) {
  const size_t count = steps.size();
  const double last_interval = count > 1 ? steps[count - 1].frame - steps[count - 2].frame : 1;
  std::vector<Pose> poses = {Pose{steps[0].frame}};
  Pose camera;
  for (size_t i = 0; i < count; ++i) {
    if (steps[i].IsKnown()) camera = ComposePoses(camera, InvertPose(steps[i]));
    poses.push_back(steps[i].IsKnown() ? camera : steps[i]);
    poses.back().frame = i + 1 < count ? steps[i + 1].frame : steps[i].frame + last_interval;
  }
  return poses;
}

// Puts an .npz file's array of frames or timestamps before rows that have no such column.
absl::Status AddIndexArray(const FileRegion& region, Table& table) {
  ASSIGN_OR_RETURN(const NpzArrays arrays, ListNpzArrays(region));
  constexpr const char* kKeys[] = {"frames", "frame_ids", "frame_indices", "timestamps"};
  const auto key =
      std::ranges::find_if(kKeys, [&](const char* name) { return arrays.contains(name); });
  if (key == std::end(kKeys) ||
      !std::ranges::contains(std::array<size_t, 3>{7, 12, 16}, table.column_count))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const NumericArray index, ReadNpzArray(arrays.at(*key)));
  if (index.values.size() != table.row_count())
    return MakeInputError("expected ", table.row_count(), " values under the key ", *key,
                          ", one for each pose; got ", index.values.size());
  std::vector<double> values;
  values.reserve(table.values.size() + table.row_count());
  for (size_t row = 0; row < table.row_count(); ++row) {
    values.push_back(index.values[row]);
    values.append_range(table.GetRow(row));
  }
  table.values = std::move(values);
  ++table.column_count;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TrajectoryOptions> ParseTrajectoryOptions(const std::string& convention,
                                                         const std::string& quaternion_order,
                                                         bool is_reference) {
  TrajectoryOptions options{.is_reference = is_reference};
  if (!convention.empty()) {
    ASSIGN_OR_RETURN(const int index,
                     ParseChoice("--pose-convention", kPoseConventionNames, convention));
    options.convention = static_cast<PoseConvention>(index);
  }
  if (!quaternion_order.empty()) {
    ASSIGN_OR_RETURN(const int index,
                     ParseChoice("--quaternion-order", kQuaternionOrderNames, quaternion_order));
    options.quaternion_order = static_cast<QuaternionOrder>(index);
  }
  return options;
}

absl::StatusOr<Trajectory> ConvertToTrajectory(const Table& table,
                                               const TrajectoryOptions& options) {
  Trajectory trajectory;
  if (table.row_count() == 0) return trajectory;
  ASSIGN_OR_RETURN(const PoseColumns columns, FindPoseColumns(table, options));
  ASSIGN_OR_RETURN(trajectory.poses, ReadRows(table, columns, options.is_reference));
  trajectory.index = columns.index ? DetectPoseIndex(trajectory.poses) : PoseIndex::kRowNumber;
  if (options.convention == PoseConvention::kWorldToCamera) {
    for (Pose& pose : trajectory.poses) {
      if (pose.IsKnown()) pose = InvertPose(pose);
    }
  } else if (options.convention == PoseConvention::kRelative && !trajectory.poses.empty()) {
    if (options.is_reference && !std::ranges::all_of(trajectory.poses, &Pose::IsKnown))
      return MakeInputError("a relative pose is not finite, so all later poses are unknown");
    trajectory.poses = ChainSteps(trajectory.poses);
    trajectory.is_chained = true;
  }
  return trajectory;
}

absl::StatusOr<Trajectory> ReadTrajectory(const FileRegion& region,
                                          const TrajectoryOptions& options) {
  thread_local Arena arena;
  const Arena::Scope scope(arena);
  ASSIGN_OR_RETURN(const Bytes file, ViewRegion(region, arena));
  if (IsColmapImageList(AsText(file))) {
    ASSIGN_OR_RETURN(const Table table, ParseColmapImageList(AsText(file)));
    return ConvertToTrajectory(
        table, {PoseConvention::kWorldToCamera, QuaternionOrder::kXyzw, options.is_reference});
  }
  ASSIGN_OR_RETURN(Table table, ParseTableFile(region, file, "poses?", options.is_reference));
  if (IsNpz(file)) RETURN_IF_ERROR(AddIndexArray(region, table));
  return ConvertToTrajectory(table, options);
}

}  // namespace endoeval
