// PNG reader. Non-interlaced 8-bit and 16-bit files without a palette use a fast path; OpenCV
// decodes the others.
#pragma once

#include "io/frame_file.h"

namespace endoeval {

FrameFileOr OpenPng(const FileRegion& region, const DecodeOptions& options);

}  // namespace endoeval
