// Chunk.Encoding: lossless compression of an upload in transit.
#pragma once

#include <memory>
#include <vector>

#include "base/random_access_file.h"
#include "endoeval/v1/upload.pb.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace endoeval {

// Reuses its buffers. Not thread-safe.
class ChunkEncoder {
 public:
  // Encodes `chunk` as SHUFFLED_ZSTD, unless that is impossible or does not make it smaller.
  // REQUIRES: its encoding is IDENTITY.
  void EncodeChunk(v1::Chunk& chunk);

 private:
  std::shared_ptr<ZSTD_CCtx_s> context_;
  std::vector<uint8_t> shuffled_;
  std::string encoded_;
};

// Reuses its buffers. Not thread-safe.
class ChunkDecoder {
 public:
  // Returns the file's bytes, which are valid until the next call or a change of `chunk`.
  absl::StatusOr<Bytes> DecodeChunk(const v1::Chunk& chunk);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
  std::vector<uint8_t> shuffled_, decoded_;
};

}  // namespace endoeval
