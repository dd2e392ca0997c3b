// The weights file of LPIPS: "LPIPS" in docs/protocols.md.
#pragma once

#include "base/file_region.h"
#include "kernels/lpips_network.h"

namespace endoeval {

// Reads and validates a safetensors file. Errors name it.
absl::StatusOr<std::shared_ptr<const LpipsNetwork>> ReadLpipsWeights(const FileRegion& region);

}  // namespace endoeval
