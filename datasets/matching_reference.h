// The reference of the matching task.
#pragma once

#include <memory>

#include "datasets/reference.h"
#include "datasets/rig.h"

namespace endoeval {

// Each frame is one RigFrame.
absl::StatusOr<std::unique_ptr<Reference>> OpenMatchingReference(ReferenceIndex index);

using SequenceGroup = std::vector<std::string>;

// The sequences of a prepared reference whose rotation is within 1 degree in most frames. Those
// whose rotations are within 1 degree of each other are in one group.
absl::StatusOr<std::vector<SequenceGroup>> GroupStaticRigs(Reference& reference);

}  // namespace endoeval
