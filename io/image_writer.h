// Writes arrays to files. The Write functions create parent directories, and name `path` in errors.
#pragma once

#include <filesystem>

#include "base/file.h"
#include "base/status.h"
#include "kernels/tensor_view.h"

namespace endoeval {

absl::Status WriteNpy(const std::filesystem::path& path, const TensorView& array);

// Optimised for speed rather than file size.
// REQUIRES: `array` is 8-bit grey or RGB.
std::string EncodePng(const TensorView& array);
absl::Status WritePng(const std::filesystem::path& path, const TensorView& array);

}  // namespace endoeval
