// DLPack arrays as batches of TensorViews.
#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "io/frame_file.h"

namespace endoeval::python {

using Array = nanobind::ndarray<nanobind::ro>;

// Returns the frames of `arrays`, each of which is one frame or a batch. Sets `gpu_index` if an
// array is on a GPU, and fails if that differs from its previous value.
absl::StatusOr<std::vector<TensorView>> SplitIntoFrames(const std::vector<Array>& arrays,
                                                        Content content,
                                                        std::optional<int>& gpu_index);

}  // namespace endoeval::python
