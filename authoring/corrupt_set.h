// Generates the input images of a robustness benchmark from a directory of clean images.
#pragma once

#include <filesystem>
#include <optional>

#include "base/parallel.h"
#include "kernels/tensor_view.h"

namespace endoeval {

struct CorruptOptions {
  std::filesystem::path image_directory, output_directory;
  std::vector<std::string> corruptions;  // Empty selects all corruptions.
  std::string seed = "0";
  std::optional<Size> size;  // If set, images are resized before corruption.
  std::string glob;          // Selects the images in a directory of mixed files.
  // If not empty, a contact sheet of the first image is written to this path.
  std::filesystem::path sheet_path;
};

// Writes clean/NAME and CORRUPTION/SEVERITY/NAME for each input image, on all cores. A file's bytes
// depend only on its image, its name and the seed. Valid files from an earlier run with the same
// options are retained. Returns the number of files written.
absl::StatusOr<size_t> WriteCorruptedSet(const CorruptOptions& options, const Progress& progress);

}  // namespace endoeval
