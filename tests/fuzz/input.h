// Helpers for the fuzz targets.
#pragma once

#include <cstdlib>

#include "base/file_region.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace endoeval {

inline FileRegion MakeInputRegion(Bytes bytes) {
  return MakeMemoryRegion("input", std::string(AsText(bytes)));
}

// Returns status.ok(). Aborts unless `status` is OK or an input error: no file contents may cause
// an internal error.
inline bool CheckStatus(const absl::Status& status) {
  if (!status.ok() && !IsInputError(status)) std::abort();
  return status.ok();
}

}  // namespace endoeval
