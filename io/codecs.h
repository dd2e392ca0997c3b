// Image formats that are decoded and encoded by the loadable modules of module/module.h.
#pragma once

#include <vector>

#include "io/frame_file.h"

namespace endoeval {

// Opens a JPEG, BMP, TIFF or EXR file.
FrameFileOr OpenWithCodecs(const FileRegion& region, const DecodeOptions& options);

// Decodes a JPEG, BMP, TIFF, EXR or PNG file into `arena`. Fails unless the image has `size`.
absl::StatusOr<TensorView> DecodeWithCodecs(Bytes file, Size size, Arena& arena);

// REQUIRES: `array` is 8-bit RGB.
absl::StatusOr<std::vector<uint8_t>> EncodeJpeg(const TensorView& array, int quality);

}  // namespace endoeval
