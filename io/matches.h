// Files of feature matches: "Matches" in docs/inputs.md.
#pragma once

#include "base/file_region.h"
#include "metrics/geometry.h"

namespace endoeval {

// Errors do not name the file.
absl::StatusOr<Matches> ReadMatches(const FileRegion& region);

}  // namespace endoeval
