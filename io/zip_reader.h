// Streaming decompression of a zip member.
#pragma once

#include <optional>

#include "base/zip.h"
#include "io/inflate.h"

namespace endoeval {

// Reads a member sequentially, and verifies its CRC at the end. Not thread-safe. Unlike
// ExtractZipMember(), it decompresses with ISA-L, which the static client cannot link.
class ZipMemberReader {
 public:
  static absl::StatusOr<std::unique_ptr<ZipMemberReader>> Open(const ZipMember& member);

  uint64_t remaining_size() const { return remaining_size_; }
  absl::Status Read(std::span<uint8_t> output);

 private:
  ZipMemberReader(RegionReader compressed_reader, const ZipMember& member);

  RegionReader compressed_reader_;
  uint64_t position_ = 0;
  uint64_t remaining_size_;
  uint32_t crc_ = 0;
  uint32_t expected_crc_;
  std::vector<uint8_t> buffer_;
  std::optional<Inflater> inflater_;
};

}  // namespace endoeval
