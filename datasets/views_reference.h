// A reference of images, halved and masked as it is read: "Views" in docs/protocols.md.
#pragma once

#include "datasets/reference.h"

namespace endoeval {

// `index` has its protocol, settings and source.
absl::StatusOr<std::unique_ptr<Reference>> OpenViewsReference(ReferenceIndex index);

}  // namespace endoeval
