// Readers of NumPy's .npy and .npz files.
#pragma once

#include "io/frame_file.h"

namespace endoeval {

// A frame in C order and native byte order is mapped, not copied.
FrameFileOr OpenNpy(const FileRegion& region, const DecodeOptions& options);

// A stack is decompressed one frame at a time, so memory use is independent of its length.
FrameFileOr OpenNpz(const FileRegion& region, const DecodeOptions& options);

}  // namespace endoeval
