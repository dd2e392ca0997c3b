// A reference of depth maps, prepared as it is read: step 1 of "Depth" in docs/protocols.md.
#pragma once

#include "datasets/reference.h"

namespace endoeval {

// `index` has its protocol, settings and source.
absl::StatusOr<std::unique_ptr<Reference>> OpenDepthReference(ReferenceIndex index);

}  // namespace endoeval
