// Selects an array of an .npz file by its key. Error messages omit the file name.
#pragma once

#include <map>

#include "base/zip.h"

namespace endoeval {

// Archive members by array key.
using NpzArrays = std::map<std::string, ZipMember>;

// Fails if the archive has no .npy member.
absl::StatusOr<NpzArrays> ListNpzArrays(const FileRegion& region);

// Returns the only array, or the only one whose key matches the content or the file's role
// (reference or prediction). `content_keys` is a regular expression, such as "depths?".
absl::StatusOr<ZipMember> SelectNpzArray(const NpzArrays& arrays, const std::string& content_keys,
                                         bool is_reference);

}  // namespace endoeval
