// Deflate compression and CRC-32, implemented with ISA-L.
#pragma once

#include <functional>
#include <memory>

#include "base/file.h"

struct inflate_state;

namespace endoeval {

// Streaming decompressor. Not thread-safe.
class Inflater {
 public:
  enum class Wrapper { kNone, kZlib };
  // Returns the next compressed bytes, which must stay valid until the next call, or an empty span
  // at the end.
  using Input = std::function<absl::StatusOr<Bytes>()>;

  Inflater(Wrapper wrapper, Input input);
  ~Inflater();

  // Fills all of `output`, or fails.
  absl::Status Read(std::span<uint8_t> output);

  // Fails unless the stream ends at the current position and its checksum, if any, matches.
  absl::Status Finish();

 private:
  absl::StatusOr<size_t> ReadSome(std::span<uint8_t> output);

  std::unique_ptr<inflate_state> state_;
  Input input_;
};

// Returns `bytes` compressed as a zlib stream.
std::string Deflate(Bytes bytes);

// Returns the CRC-32 of zip and PNG, continuing from `crc`.
uint32_t ComputeCrc32(Bytes bytes, uint32_t crc = 0);

}  // namespace endoeval
