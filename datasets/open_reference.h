#pragma once

#include "datasets/reference.h"

namespace endoeval {

// Opens the user's files. `index` has its protocol, settings and source.
absl::StatusOr<std::unique_ptr<Reference>> OpenReference(const ReferenceIndex& index);

}  // namespace endoeval
