// Trajectory files: "Trajectories" in docs/inputs.md.
#pragma once

#include "base/file_region.h"
#include "io/camera_files.h"

namespace endoeval {

enum class PoseConvention { kCameraToWorld, kWorldToCamera, kRelative };
enum class QuaternionOrder { kXyzw, kWxyz };

// The values of --pose-convention and --quaternion-order, in the order of the enumerators.
inline constexpr std::array kPoseConventionNames = {"camera-to-world", "world-to-camera",
                                                    "relative"};
inline constexpr std::array kQuaternionOrderNames = {"xyzw", "wxyz"};

// The user's description of a file. A header or format that implies otherwise takes precedence.
struct TrajectoryOptions {
  PoseConvention convention = PoseConvention::kCameraToWorld;
  std::optional<QuaternionOrder> quaternion_order;
  bool is_reference = false;
};

// Parses the flags' values. An empty value selects the default.
absl::StatusOr<TrajectoryOptions> ParseTrajectoryOptions(const std::string& convention,
                                                         const std::string& quaternion_order,
                                                         bool is_reference);

// Both return camera-to-world poses. Errors do not name the file.
absl::StatusOr<Trajectory> ConvertToTrajectory(const Table& table,
                                               const TrajectoryOptions& options = {});
absl::StatusOr<Trajectory> ReadTrajectory(const FileRegion& region,
                                          const TrajectoryOptions& options = {});

}  // namespace endoeval
