// Reader of portable float maps. Only the sign of the header's scale is used, whereas OpenCV would
// divide by it.
#pragma once

#include "io/frame_file.h"

namespace endoeval {

FrameFileOr OpenPfm(const FileRegion& region, const DecodeOptions& options);

}  // namespace endoeval
