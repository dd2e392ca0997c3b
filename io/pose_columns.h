// Identifies the pose columns of a table from its header, or else from its column count and values.
#pragma once

#include "io/trajectory.h"

namespace endoeval {

struct PoseColumns {
  std::optional<size_t> index;  // The frame number or timestamp column.
  // The columns of qx qy qz qw tx ty tz, or of a 3x4 matrix in row-major order.
  std::vector<size_t> transform;
};

// Error messages omit the file name.
// REQUIRES: `table` has at least one row.
absl::StatusOr<PoseColumns> FindPoseColumns(const Table& table, const TrajectoryOptions& options);

}  // namespace endoeval
