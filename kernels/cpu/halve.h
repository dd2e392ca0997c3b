// The host side of DownscaleImage().
#pragma once

#include "kernels/views.h"

namespace endoeval::cpu {

// The result is allocated in `arena`.
ImageView<uint8_t> HalveImage(const ImageView<uint8_t>& image, Arena& arena);

}  // namespace endoeval::cpu
