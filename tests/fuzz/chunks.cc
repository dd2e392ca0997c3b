// Fuzzes the decoder of upload chunks, and checks that encoding is lossless.
#include "proto/chunk_encoding.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  static ChunkEncoder encoder;
  static ChunkDecoder decoder;
  v1::Chunk chunk;
  chunk.set_data(data, size);
  chunk.set_encoding(v1::Chunk::SHUFFLED_ZSTD);
  CheckStatus(decoder.DecodeChunk(chunk).status());

  chunk.set_encoding(v1::Chunk::IDENTITY);
  encoder.EncodeChunk(chunk);
  if (AsText(decoder.DecodeChunk(chunk).value()) != AsText({data, size})) std::abort();
  return 0;
}
