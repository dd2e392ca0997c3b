// Recursive directory listing.
#pragma once

#include "base/file_tree.h"

namespace endoeval {

// Returns the regular files below `root` in unspecified order, except those for which
// IsIgnoredPath() is true. Follows symbolic links, so a directory can be listed under several
// names, but does not follow a link into a cycle that is already listed.
absl::StatusOr<std::vector<ListedFile>> WalkDirectory(const std::filesystem::path& root);

}  // namespace endoeval
