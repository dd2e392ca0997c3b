#include "base/random_access_file.h"

#include <algorithm>

namespace endoeval {

absl::Status MakeTruncationError(uint64_t expected_size, uint64_t actual_size) {
  return MakeInputError("truncated file: expected at least ", expected_size, " bytes, got ",
                        actual_size);
}

absl::Status CheckByteRange(uint64_t offset, uint64_t size, uint64_t file_size) {
  if (offset <= file_size && size <= file_size - offset) return absl::OkStatus();
  return MakeTruncationError(offset + std::min(size, UINT64_MAX - offset), file_size);
}

absl::StatusOr<Bytes> RandomAccessFile::CopyToArena(uint64_t offset, size_t size,
                                                    Arena& arena) const {
  const std::span copy(arena.AllocateArray<uint8_t>(size), size);
  RETURN_IF_ERROR(Read(offset, copy));
  return Bytes(copy);
}

absl::Status MemoryFile::Read(uint64_t offset, std::span<uint8_t> output) const {
  RETURN_IF_ERROR(CheckByteRange(offset, output.size(), contents_->size()));
  std::ranges::copy(AsBytes(*contents_).subspan(offset, output.size()), output.begin());
  return absl::OkStatus();
}

absl::StatusOr<Bytes> MemoryFile::View(uint64_t offset, size_t size, Arena& arena) const {
  RETURN_IF_ERROR(CheckByteRange(offset, size, contents_->size()));
  const Bytes bytes = AsBytes(*contents_).subspan(offset, size);
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kViewAlignment != 0)
    return CopyToArena(offset, size, arena);
  arena.RetainOwner(contents_);
  return bytes;
}

}  // namespace endoeval
