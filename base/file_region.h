// The byte range that holds an input file: a whole file, part of a larger one, or a memory buffer.
#pragma once

#include <memory>

#include "base/file.h"

namespace endoeval {

// A region of `path` holds no descriptor, so a million of them can exist at once.
struct FileRegion {
  std::string name;  // The user-visible name, for error messages.
  std::filesystem::path path;
  uint64_t offset = 0;
  uint64_t size = 0;
  std::shared_ptr<const RandomAccessFile> open_file = nullptr;  // If set, `path` is ignored.
};

// Returns the region of the whole file at `path`. RegionReader::Open() reports any error.
FileRegion MakeFileRegion(const std::filesystem::path& path);

// Returns a region that owns `contents`.
FileRegion MakeMemoryRegion(std::string name, std::string contents);

// Bounds-checked reads at offsets relative to the start of a region. Thread-safe. Read() and View()
// are otherwise those of RandomAccessFile.
class RegionReader {
 public:
  static absl::StatusOr<RegionReader> Open(const FileRegion& region);

  uint64_t size() const { return size_; }
  absl::Status Read(uint64_t offset, std::span<uint8_t> output) const;
  absl::StatusOr<Bytes> View(uint64_t offset, size_t size, Arena& arena) const;

 private:
  RegionReader(std::shared_ptr<const RandomAccessFile> file, const FileRegion& region)
      : file_(std::move(file)), start_offset_(region.offset), size_(region.size) {}

  std::shared_ptr<const RandomAccessFile> file_;
  uint64_t start_offset_, size_;
};

// Starts reading `region` into the page cache if it is small. The kernel's read-ahead covers large
// files, but each small file would block its reader.
void PrefetchRegion(const FileRegion& region);

// Returns all bytes of `region`, valid until the current scope of `arena` ends.
absl::StatusOr<Bytes> ViewRegion(const FileRegion& region, Arena& arena);

}  // namespace endoeval
