#include "proto/chunk_encoding.h"

#include <zstd.h>

namespace endoeval {
namespace {

// The bytes of a float32. Its sign and exponent compress well, and its last bytes hardly at all.
constexpr size_t kPlaneCount = 4;
constexpr size_t kMaxDecodedSize = size_t{4} << 20;
constexpr int kCompressionLevel = 1;

void ShuffleBytes(const uint8_t* __restrict input, size_t plane_size, uint8_t* __restrict output) {
  for (size_t i = 0; i < plane_size; ++i) {
    for (size_t plane = 0; plane < kPlaneCount; ++plane)
      output[plane * plane_size + i] = input[i * kPlaneCount + plane];
  }
}

void UnshuffleBytes(const uint8_t* __restrict input, size_t plane_size,
                    uint8_t* __restrict output) {
  for (size_t i = 0; i < plane_size; ++i) {
    for (size_t plane = 0; plane < kPlaneCount; ++plane)
      output[i * kPlaneCount + plane] = input[plane * plane_size + i];
  }
}

}  // namespace

void ChunkEncoder::EncodeChunk(v1::Chunk& chunk) {
  const size_t size = chunk.data().size();
  if (size % kPlaneCount != 0 || size > kMaxDecodedSize) return;
  if (!context_) context_.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context_) return;
  shuffled_.resize(size);
  ShuffleBytes(AsBytes(chunk.data()).data(), size / kPlaneCount, shuffled_.data());
  encoded_.resize(size);
  const size_t encoded_size = ZSTD_compressCCtx(context_.get(), encoded_.data(), size,
                                                shuffled_.data(), size, kCompressionLevel);
  if (ZSTD_isError(encoded_size)) return;  // It needs more than `size` bytes.
  encoded_.resize(encoded_size);
  chunk.mutable_data()->swap(encoded_);
  chunk.set_encoding(v1::Chunk::SHUFFLED_ZSTD);
}

absl::StatusOr<Bytes> ChunkDecoder::DecodeChunk(const v1::Chunk& chunk) {
  const Bytes data = AsBytes(chunk.data());
  if (chunk.encoding() == v1::Chunk::IDENTITY) return data;
  if (chunk.encoding() != v1::Chunk::SHUFFLED_ZSTD)
    return MakeInputError("unknown Chunk.encoding=", int{chunk.encoding()});
  // The error values are greater than any size.
  const uint64_t size = ZSTD_getFrameContentSize(data.data(), data.size());
  if (size > kMaxDecodedSize || size % kPlaneCount != 0) {
    return MakeInputError(
        "Chunk.data: expected a Zstandard frame that states a content size of at most ",
        kMaxDecodedSize, " bytes, divisible by ", kPlaneCount);
  }
  if (!context_) context_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context_) return MakeInternalError("cannot allocate a Zstandard context");
  shuffled_.resize(size);
  const size_t result =
      ZSTD_decompressDCtx(context_.get(), shuffled_.data(), size, data.data(), data.size());
  if (ZSTD_isError(result))
    return MakeInputError("Chunk.data: invalid Zstandard frame: ", ZSTD_getErrorName(result));
  decoded_.resize(size);
  UnshuffleBytes(shuffled_.data(), size / kPlaneCount, decoded_.data());
  return Bytes(decoded_);
}

}  // namespace endoeval
