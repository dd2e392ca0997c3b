#include "base/checksum.h"

#ifdef __x86_64__
#include <xxh_x86dispatch.h>  // Dispatches to AVX2 or AVX-512 at run time.
#else
#include <xxhash.h>
#endif

#include <algorithm>

namespace endoeval {

uint64_t ComputeXxh64(Bytes bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string ComputeXxh128(Bytes bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return std::string(AsText(canonical.digest));
}

uint64_t BlockChecksum::SumBlocks(Bytes bytes, uint64_t first_block) {
  uint64_t sum = 0;
  for (uint64_t offset = 0; offset < bytes.size(); offset += kBlockSize) {
    sum += ComputeXxh64(bytes.subspan(offset, std::min(kBlockSize, bytes.size() - offset)),
                        first_block + offset / kBlockSize);
  }
  return sum;
}

BlockChecksum::BlockChecksum()
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
}

void BlockChecksum::Add(Bytes bytes) {
  while (!bytes.empty()) {
    if (size_ % kBlockSize == 0) XXH3_64bits_reset_withSeed(state_.get(), size_ / kBlockSize);
    const size_t byte_count = std::min(bytes.size(), kBlockSize - size_ % kBlockSize);
    XXH3_64bits_update(state_.get(), bytes.data(), byte_count);
    bytes = bytes.subspan(byte_count);
    size_ += byte_count;
    if (size_ % kBlockSize == 0) sum_ += XXH3_64bits_digest(state_.get());
  }
}

uint64_t BlockChecksum::Finish() {
  if (std::exchange(size_, 0) % kBlockSize != 0) sum_ += XXH3_64bits_digest(state_.get());
  return std::exchange(sum_, 0);
}

}  // namespace endoeval
