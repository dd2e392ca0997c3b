// Finds the input images of `corrupt`, rejecting files that would disclose the reference.
#pragma once

#include "datasets/frame_set.h"

namespace endoeval {

struct CleanImage {
  std::string name;  // Output path, relative to each condition's directory.
  FrameRef frame;
};

// For an iMED layout, returns the left views of Endoscope 1 under the benchmark's frame names.
// Otherwise returns all images that match `glob`, and fails if any appears to be a depth map or a
// mask.
absl::StatusOr<std::vector<CleanImage>> FindCleanImages(const std::filesystem::path& root,
                                                        const std::string& glob);

}  // namespace endoeval
