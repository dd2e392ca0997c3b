// The text forms of a pose and of iMED's camera matrices.
#pragma once

#include <map>

#include "io/table.h"
#include "metrics/geometry.h"

namespace endoeval {

// Returns the row "frame tx ty tz qx qy qz qw", with a line feed.
std::string FormatPose(const Pose& pose);

// Returns the blocks of iMED's K.txt by name, such as "K1_L".
absl::StatusOr<std::map<std::string, Matrix3>> ConvertToIntrinsics(const Table& table);

std::string FormatIntrinsics(const std::map<std::string, Matrix3>& blocks);

// Fails unless `k`, which the message calls `name`, is a camera matrix.
absl::Status CheckIntrinsics(const std::string& name, const Matrix3& k);

}  // namespace endoeval
