#include "base/appender.h"

namespace endoeval {
namespace {

constexpr uint64_t kFileAlignment = 64;
// The granularity of preallocation and write-back.
constexpr uint64_t kExtentSize = uint64_t{4} << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Appender>> Appender::Create(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(File file, File::Create(path));
  ASSIGN_OR_RETURN(const bool is_locked, file.TryLock());
  if (!is_locked) return MakeInternalError("cannot lock: held by another process");
  return std::unique_ptr<Appender>(
      new Appender(std::move(file), std::filesystem::absolute(path).parent_path()));
}

bool Appender::IsInUse(const std::filesystem::path& path) {
  const absl::StatusOr<File> file = File::Open(path);
  return file.ok() && !file->TryLock(File::LockMode::kShared).value_or(false);
}

uint64_t Appender::AlignOffset() {
  return end_offset_ = (end_offset_ + kFileAlignment - 1) / kFileAlignment * kFileAlignment;
}

absl::Status Appender::Append(Bytes bytes) {
  const uint64_t offset = std::exchange(end_offset_, end_offset_ + bytes.size());
  if (end_offset_ > kExtentSize && end_offset_ > capacity_) {
    capacity_ = end_offset_ + 4 * kExtentSize;
    file_.PreallocateRange(offset, capacity_ - offset);
  }
  RETURN_IF_ERROR(file_.Write(offset, bytes));
  // Writes back whole extents only, so that no page is written twice.
  if (const uint64_t extent_end = end_offset_ / kExtentSize * kExtentSize;
      extent_end > write_back_offset_) {
    file_.StartWriteBack(write_back_offset_, extent_end - write_back_offset_);
    write_back_offset_ = extent_end;
  }
  return absl::OkStatus();
}

Appender::~Appender() {
  if (capacity_ > end_offset_) file_.Truncate(end_offset_);
}

absl::Status Appender::Sync() {
  RETURN_IF_ERROR(file_.Sync());
  if (directory_.empty()) return absl::OkStatus();
  // SyncDirectory() would put the path in the error message.
  ASSIGN_OR_RETURN(const File directory, File::Open(std::exchange(directory_, {})));
  return directory.Sync();
}

}  // namespace endoeval
