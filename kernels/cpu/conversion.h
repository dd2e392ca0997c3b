// The host side of kernels/conversion.h. Results are allocated in `arena`.
#pragma once

#include "kernels/conversion.h"

namespace endoeval::cpu {

// Returns null if the tensor is a colour picture.
const float* ConvertDepth(const TensorView& tensor, double scale, Arena& arena);

// Returns null if the range of the values is ambiguous.
const uint8_t* ConvertImage(const TensorView& tensor, Arena& arena, int thread_count);

// Returns null if the tensor is a colour image. `other_mask` may be null.
const uint8_t* ConvertMask(const TensorView& tensor, const MaskOptions& options,
                           const uint8_t* other_mask, Arena& arena);

}  // namespace endoeval::cpu
