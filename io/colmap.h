// Parser of COLMAP's images.txt.
#pragma once

#include "io/table.h"

namespace endoeval {

// True if `text` has COLMAP's header, or begins with one of its image lines.
bool IsColmapImageList(absl::string_view text);

// Returns rows of frame tx ty tz qx qy qz qw, world to camera. The frame number is the last number
// in the image name. Error messages omit the file name.
absl::StatusOr<Table> ParseColmapImageList(absl::string_view text);

}  // namespace endoeval
