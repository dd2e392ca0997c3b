// Reads zip archives, including .npz files, with minizip. Error messages omit the archive's name;
// add it with AnnotateStatus().
#pragma once

#include <vector>

#include "base/file_region.h"

namespace endoeval {

struct ZipMember {
  std::string name;
  uint64_t size = 0;  // Uncompressed.
  uint32_t crc = 0;
  bool is_deflated = false;
  FileRegion compressed_data;
};

// Returns the members of `archive`, except directories. Fails if it has more than
// `max_member_count` entries.
absl::StatusOr<std::vector<ZipMember>> ListZip(const FileRegion& archive, size_t max_member_count);

// Decompresses `member` into `file` at `offset`, and verifies its CRC.
absl::Status ExtractZipMember(const ZipMember& member, const File& file, uint64_t offset);

}  // namespace endoeval
