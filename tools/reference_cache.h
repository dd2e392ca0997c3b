// `endoeval-score --cache`: a prepared reference that is reused between runs.
#pragma once

#include "datasets/prepared_file.h"

namespace endoeval {

// Opens the prepared file at `path` if it was made by this version from the same files and
// settings. Otherwise prints the reason, prepares it again and replaces the file.
absl::StatusOr<std::unique_ptr<Reference>> OpenCachedReference(const ReferenceIndex& requested,
                                                               const std::filesystem::path& path);

}  // namespace endoeval
