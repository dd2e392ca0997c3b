#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "client/compression_policy.h"
#include "proto/chunk_encoding.h"
#include "tests/support/file_bytes.h"
#include "tests/support/temporary_directory.h"

namespace endoeval::testing {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

v1::Chunk MakeChunk(std::string data, v1::Chunk::Encoding encoding = v1::Chunk::IDENTITY) {
  v1::Chunk chunk;
  chunk.set_data(std::move(data));
  chunk.set_encoding(encoding);
  return chunk;
}

TEST(ChunkEncodingTest, RoundTripsAnySizeAndNeverGrows) {
  std::mt19937 random(3);
  ChunkEncoder encoder;
  ChunkDecoder decoder;
  for (int trial = 0; trial < 300; ++trial) {
    std::string data(random() % 3000, '\0');
    const uint32_t value_count = 1U << (trial % 9);
    for (char& byte : data) byte = static_cast<char>(random() % value_count);
    v1::Chunk chunk = MakeChunk(data);
    encoder.EncodeChunk(chunk);
    EXPECT_LE(chunk.data().size(), data.size());
    EXPECT_EQ(AsText(decoder.DecodeChunk(chunk).value()), data);
  }
}

TEST(ChunkEncodingTest, RemovesSignAndExponentOfDepthValues) {
  std::vector<float> depth(kMebibyte / sizeof(float));
  for (size_t i = 0; i < depth.size(); ++i)
    depth[i] = 60 + 20 * std::sin(static_cast<float>(i) / 300);
  v1::Chunk chunk = MakeChunk(ToRawBytes(depth));
  ChunkEncoder().EncodeChunk(chunk);
  EXPECT_EQ(chunk.encoding(), v1::Chunk::SHUFFLED_ZSTD);
  EXPECT_LT(chunk.data().size(), kMebibyte * 3 / 4);
}

// RFC 8878: a single-segment frame with a 4-byte content size, and one raw block.
std::string MakeRawFrame(uint32_t content_size, const std::string& block) {
  const std::vector<uint32_t> block_header = {static_cast<uint32_t>(block.size() << 3 | 1)};
  return "\x28\xB5\x2F\xFD\xA0" + ToRawBytes(std::vector{content_size}) +
         ToRawBytes(block_header).substr(0, 3) + block;
}

TEST(ChunkEncodingTest, DecodesDocumentedByteOrder) {
  const v1::Chunk chunk = MakeChunk(MakeRawFrame(8, "aebfcgdh"), v1::Chunk::SHUFFLED_ZSTD);
  EXPECT_EQ(AsText(ChunkDecoder().DecodeChunk(chunk).value()), "abcdefgh");
}

TEST(ChunkEncodingTest, RejectsInvalidFrames) {
  const auto decode = [](const std::string& data) {
    return ChunkDecoder().DecodeChunk(MakeChunk(data, v1::Chunk::SHUFFLED_ZSTD)).status();
  };
  EXPECT_TRUE(HasError(decode("not a frame"), "expected a Zstandard frame"));
  EXPECT_TRUE(HasError(decode(MakeRawFrame(1 << 30, "abcd")), "at most 4194304 bytes"));
  EXPECT_TRUE(HasError(decode(MakeRawFrame(3, "abc")), "divisible by 4"));
  EXPECT_TRUE(HasError(decode(MakeRawFrame(8, "abcd")), "invalid Zstandard frame"));
  EXPECT_TRUE(HasError(ChunkDecoder().DecodeChunk(MakeChunk("a", v1::Chunk::Encoding(7))).status(),
                       "Chunk.encoding=7"));
}

// Simulates one stream of 1,000 chunks, with rates in bytes a second. Returns its time relative to
// that without compression, assuming that compressing and sending do not overlap.
double SimulateUpload(double link_rate, double compression_rate, double ratio) {
  CompressionPolicy policy(1);
  absl::Duration total;
  for (int i = 0; i < 1000; ++i) {
    size_t encoded_bytes = kMebibyte;
    if (policy.ShouldCompress()) {
      encoded_bytes = static_cast<size_t>(ratio * kMebibyte);
      policy.RecordCompression(kMebibyte, encoded_bytes,
                               absl::Seconds(kMebibyte / compression_rate));
      total += absl::Seconds(kMebibyte / compression_rate);
    }
    const absl::Duration send_time = absl::Seconds(static_cast<double>(encoded_bytes) / link_rate);
    policy.RecordSend(kMebibyte, encoded_bytes, send_time);
    total += send_time;
  }
  return absl::ToDoubleSeconds(total) / (1000 * kMebibyte / link_rate);
}

TEST(CompressionPolicyTest, CompressesOnlyWhereItSavesTime) {
  EXPECT_NEAR(SimulateUpload(12e6, 600e6, 0.6), 0.62, 0.01);
  EXPECT_NEAR(SimulateUpload(120e6, 600e6, 0.6), 0.8, 0.01);
  EXPECT_NEAR(SimulateUpload(1e9, 600e6, 0.1), 1, 1e-6);  // A fast link.
  EXPECT_LT(SimulateUpload(120e6, 600e6, 1), 1.01);       // PNG files.
  EXPECT_LT(SimulateUpload(120e6, 100e6, 0.6), 1.04);     // A slow processor.
}

}  // namespace
}  // namespace endoeval::testing
