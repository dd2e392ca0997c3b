#include "base/file_region.h"

namespace endoeval {

FileRegion MakeFileRegion(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  return {path, path, 0, error ? 0 : size};
}

FileRegion MakeMemoryRegion(std::string name, std::string contents) {
  const uint64_t size = contents.size();
  return {std::move(name), {}, 0, size, std::make_shared<const MemoryFile>(std::move(contents))};
}

absl::StatusOr<RegionReader> RegionReader::Open(const FileRegion& region) {
  std::shared_ptr<const RandomAccessFile> file = region.open_file;
  if (!file) {
    ASSIGN_OR_RETURN(File disk_file, File::Open(region.path));
    file = std::make_shared<const File>(std::move(disk_file));
  }
  // Accessing a mapping beyond the end of a file raises SIGBUS. An empty region is exempt: its
  // aligned offset can be beyond the last byte written.
  ASSIGN_OR_RETURN(const uint64_t file_size, file->GetSize());
  if (region.size > 0) RETURN_IF_ERROR(CheckByteRange(region.offset, region.size, file_size));
  return RegionReader(std::move(file), region);
}

absl::Status RegionReader::Read(uint64_t offset, std::span<uint8_t> output) const {
  RETURN_IF_ERROR(CheckByteRange(offset, output.size(), size_));
  return file_->Read(start_offset_ + offset, output);
}

absl::StatusOr<Bytes> RegionReader::View(uint64_t offset, size_t size, Arena& arena) const {
  RETURN_IF_ERROR(CheckByteRange(offset, size, size_));
  return file_->View(start_offset_ + offset, size, arena);
}

void PrefetchRegion(const FileRegion& region) {
  // Reading the header of a smaller file has already cached all of it.
  constexpr uint64_t kMinPrefetchSize = uint64_t{32} << 10;
  constexpr uint64_t kMaxPrefetchSize = uint64_t{1} << 20;
  if (region.open_file || region.size < kMinPrefetchSize || region.size > kMaxPrefetchSize) return;
  if (const absl::StatusOr<File> file = File::Open(region.path); file.ok())
    file->ReadAhead(region.offset, region.size);
}

absl::StatusOr<Bytes> ViewRegion(const FileRegion& region, Arena& arena) {
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(region));
  return reader.View(0, region.size, arena);
}

}  // namespace endoeval
