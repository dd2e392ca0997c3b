// XXH3 checksums, which detect corruption of stored data at a fraction of the cost of SHA-256.
#pragma once

#include <memory>
#include <string>

#include "base/file.h"

struct XXH3_state_s;

namespace endoeval {

uint64_t ComputeXxh64(Bytes bytes, uint64_t seed = 0);
// Returns the 16-byte canonical representation.
std::string ComputeXxh128(Bytes bytes);

// The sum of a file's block hashes, each seeded with the block's index. A reader can therefore
// verify the blocks in any order, on any thread. An instance is not thread-safe.
class BlockChecksum {
 public:
  static constexpr uint64_t kBlockSize = uint64_t{1} << 20;

  // Returns the sum of the hashes of the blocks in `bytes`.
  // REQUIRES: `bytes` starts at the boundary of block `first_block`.
  static uint64_t SumBlocks(Bytes bytes, uint64_t first_block);

  BlockChecksum();
  void Add(Bytes bytes);
  // Returns the checksum of the added bytes, and resets the state.
  uint64_t Finish();

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
  uint64_t size_ = 0, sum_ = 0;
};

}  // namespace endoeval
