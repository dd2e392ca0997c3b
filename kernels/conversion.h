// Conversion of a tensor of any type and strides to what the kernels read. Each function runs on
// the tensor's device. Its result is allocated in `context`, or is the tensor's own memory if that
// needs no change. REQUIRES: context.gpu() is not null if the tensor is on a GPU.
#pragma once

#include "base/status.h"
#include "kernels/execution_context.h"

namespace endoeval {

// The stored values times `scale`, rounded to float. On the host, three equal channels count as
// one, a point map of X, Y and Z gives Z, and alpha is ignored; on a GPU there must be one channel.
absl::StatusOr<ImageView<float>> ConvertToDepth(const TensorView& tensor, double scale,
                                                const ExecutionContext& context);

// 8-bit RGB, by the rules for images in docs/protocols.md. Alpha is ignored.
absl::StatusOr<ImageView<uint8_t>> ConvertToImage(const TensorView& tensor,
                                                  const ExecutionContext& context);

struct MaskOptions {
  double threshold = 0;          // A pixel is set if its value exceeds this.
  bool excludes = false;         // The pixels that are not set are scored.
  double channel_tolerance = 0;  // The difference that a lossy codec can cause between channels.
};

// Returns 1 where `tensor` selects a pixel and `other_mask`, if its data is not null, is 1. On the
// host, a pixel's value is its grey level, or its alpha if the colour is constant, and other
// colours are an error; on a GPU there must be one channel.
// REQUIRES: `other_mask` has the size and device of `tensor`.
absl::StatusOr<ImageView<uint8_t>> ConvertToMask(const TensorView& tensor,
                                                 const MaskOptions& options,
                                                 const ImageView<uint8_t>& other_mask,
                                                 const ExecutionContext& context);

inline TensorView MakeTensorView(const ImageView<uint8_t>& mask) {
  return {mask.data, ElementType::kUint8, mask.size, 1, std::nullopt, mask.device};
}

}  // namespace endoeval
