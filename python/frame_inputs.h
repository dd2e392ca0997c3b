// The arguments of Evaluator.add_batch() as FrameInputs, without their ids. Errors name those
// arguments.
#pragma once

#include "python/tensors.h"
#include "scoring/scoring_session.h"

namespace endoeval::python {

struct InputBatch {
  std::vector<FrameInput> frames;
  std::optional<int> gpu_index;  // Of the tensors that are on a GPU.
  std::vector<Array> arrays;     // Keeps the tensors alive.
};

// A list of masks is empty, or has one frame for all references, or one for each.
struct PixelArrays {
  std::vector<Array> predictions, references, masks, exclude_masks, overlap_masks;
};

absl::StatusOr<InputBatch> MakePixelBatch(const MetricSet& metric_set, const PixelArrays& arrays);

// Tables of numbers arrive as the contents of .npy files, so they have the rules of files.

absl::StatusOr<InputBatch> MakeTrajectoryBatch(const MetricSet& metric_set, std::string prediction,
                                               std::string reference,
                                               const std::string& reference_convention,
                                               const std::string& reference_quaternion_order);

// `transforms` has one row for all frames, or one for each.
absl::StatusOr<InputBatch> MakeMatchBatch(std::vector<std::string> predictions,
                                          std::string transforms, const Intrinsics& intrinsics,
                                          Size image_size, bool is_static);

}  // namespace endoeval::python
