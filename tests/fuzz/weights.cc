// Fuzzes the reader of LPIPS weights. The input is the JSON header; the data is zeros.
#include "io/lpips_weights.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  const uint64_t header_size = size;
  const std::string file =
      absl::StrCat(AsText({reinterpret_cast<const uint8_t*>(&header_size), sizeof header_size}),
                   AsText({data, size}), std::string(100'000, '\0'));
  CheckStatus(ReadLpipsWeights(MakeInputRegion(AsBytes(file))).status());
  return 0;
}
