// The reference of the pose task. A sequence is one frame, called pose, whose data is its Poses.
#pragma once

#include <memory>

#include "datasets/reference.h"

namespace endoeval {

// The file types that are taken for a trajectory in a directory.
const std::vector<std::string>& GetTrajectoryExtensions();

absl::StatusOr<std::unique_ptr<Reference>> OpenPoseReference(ReferenceIndex index);

}  // namespace endoeval
