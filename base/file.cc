#include "base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "base/text.h"

namespace endoeval {
namespace {

// Smaller ranges are cheaper to copy than to map and unmap.
constexpr size_t kMinMappingSize = size_t{512} << 10;

// Converts errno. An invalid path is an input error; anything else is an internal error.
absl::Status MakeErrnoError(absl::string_view action) {
  const int error = errno;
  const std::string message =
      absl::StrCat("cannot ", action, ": ", std::generic_category().message(error));
  const bool is_input_error = error == ENOENT || error == EACCES || error == EISDIR ||
                              error == ENOTDIR || error == ELOOP || error == ENAMETOOLONG;
  return is_input_error ? MakeInputError(message) : MakeInternalError(message);
}

}  // namespace

absl::StatusOr<File> File::Open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would block indefinitely.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return MakeErrnoError("open");
  return File(descriptor);
}

absl::StatusOr<File> File::Create(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return MakeInternalError(MakeErrnoError("create").message());
  return File(descriptor);
}

absl::StatusOr<File> File::OpenOrCreate(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) return MakeErrnoError("open");
  return File(descriptor);
}

absl::StatusOr<File> File::CreateTemporary() {
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "endoeval.XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return MakeInternalError(MakeErrnoError("create a temporary file").message());
  unlink(path.c_str());
  return File(descriptor);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<uint64_t> File::GetSize() const {
  struct stat file_stat{};
  if (fstat(descriptor_, &file_stat) != 0) return MakeErrnoError("read");
  return static_cast<uint64_t>(file_stat.st_size);
}

absl::Status File::Read(uint64_t offset, std::span<uint8_t> output) const {
  while (!output.empty()) {
    const ssize_t byte_count =
        pread(descriptor_, output.data(), output.size(), static_cast<off_t>(offset));
    if (byte_count < 0 && errno == EINTR) continue;
    if (byte_count < 0) return MakeErrnoError("read");
    if (byte_count == 0) return MakeTruncationError(offset + output.size(), offset);
    output = output.subspan(byte_count);
    offset += byte_count;
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> File::View(uint64_t offset, size_t size, Arena& arena) const {
  if (size < kMinMappingSize || offset % kViewAlignment != 0)
    return CopyToArena(offset, size, arena);
  const size_t page_offset = offset % sysconf(_SC_PAGESIZE);
  const size_t mapping_size = page_offset + size;
  void* mapping = mmap(nullptr, mapping_size, PROT_READ, MAP_SHARED | MAP_POPULATE, descriptor_,
                       static_cast<off_t>(offset - page_offset));
  if (mapping == MAP_FAILED) return MakeErrnoError("map");
  arena.RetainOwner(std::shared_ptr<void>(
      mapping, [mapping_size](void* address) { munmap(address, mapping_size); }));
  return Bytes(static_cast<const uint8_t*>(mapping) + page_offset, size);
}

absl::Status File::Write(uint64_t offset, Bytes bytes) const {
  for (size_t written_size = 0; written_size < bytes.size();) {
    const ssize_t byte_count =
        pwrite(descriptor_, bytes.data() + written_size, bytes.size() - written_size,
               static_cast<off_t>(offset + written_size));
    if (byte_count < 0 && errno == EINTR) continue;
    if (byte_count < 0) return MakeErrnoError("write");
    written_size += byte_count;
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : MakeErrnoError("sync");
}

void File::PreallocateRange(uint64_t offset, uint64_t size) const {
  fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset), static_cast<off_t>(size));
}

void File::StartWriteBack(uint64_t offset, uint64_t size) const {
  sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size),
                  SYNC_FILE_RANGE_WRITE);
}

void File::Truncate(uint64_t size) const {
  std::ignore = ftruncate(descriptor_, static_cast<off_t>(size));
}

void File::ReadAhead(uint64_t offset, uint64_t size) const {
  posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size),
                POSIX_FADV_WILLNEED);
}

void File::DropFromCache() const { posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED); }

absl::StatusOr<bool> File::TryLock(LockMode mode) const {
  if (flock(descriptor_, (mode == LockMode::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
    return true;
  if (errno == EWOULDBLOCK) return false;
  return MakeInternalError(MakeErrnoError("lock").message());
}

std::filesystem::path NormalizePath(const std::filesystem::path& path) {
  return (std::filesystem::absolute(path) / "").lexically_normal().parent_path();
}

uint64_t GetFileId(const std::filesystem::path& path) {
  struct stat file_stat{};
  return stat(path.c_str(), &file_stat) == 0 ? GetFileId(file_stat) : 0;
}

uint64_t GetFileId(const struct stat& file_stat) {
  return file_stat.st_dev * uint64_t{0x9E3779B97F4A7C15} + file_stat.st_ino;
}

absl::Status SyncDirectory(const std::filesystem::path& directory) {
  const absl::StatusOr<File> file = File::Open(directory);
  return AnnotateStatus(directory, file.ok() ? file->Sync() : file.status());
}

absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path, uint64_t max_size) {
  std::string contents;
  const auto read_contents = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const File file, File::Open(path));
    ASSIGN_OR_RETURN(const uint64_t size, file.GetSize());
    if (size > max_size)
      return MakeInputError("file size ", FormatByteCount(size), " exceeds the maximum of ",
                            FormatByteCount(max_size));
    contents.resize(size);
    return file.Read(0, {reinterpret_cast<uint8_t*>(contents.data()), contents.size()});
  };
  RETURN_IF_ERROR(AnnotateStatus(path, read_contents()));
  return contents;
}

absl::StatusOr<std::string> ReadFileOrPipe(const std::filesystem::path& path, uint64_t max_size) {
  if (std::error_code error; !std::filesystem::is_fifo(path, error))
    return ReadSmallFile(path, max_size);
  std::ifstream input(path, std::ios::binary);
  std::string contents;
  for (char buffer[1 << 16]; input.read(buffer, sizeof buffer).gcount() > 0;) {
    if (contents.append(buffer, input.gcount()).size() > max_size)
      return MakeInputError(path.string(), ": input exceeds the maximum of ",
                            FormatByteCount(max_size));
  }
  if (!input.eof()) return AnnotateStatus(path, MakeErrnoError("read"));
  return contents;
}

absl::Status WriteFileAtomically(
    const std::filesystem::path& path,
    absl::FunctionRef<absl::Status(const std::filesystem::path&)> write) {
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  // Random, because processes in different containers can have the same id.
  const std::filesystem::path temporary_path =
      path.parent_path() /
      absl::StrCat(".", path.filename().string(), ".", absl::Hex(std::random_device()()));
  absl::Status status = write(temporary_path);
  if (status.ok() && rename(temporary_path.c_str(), path.c_str()) != 0)
    status = AnnotateStatus(path, MakeErrnoError("write"));
  if (!status.ok()) std::filesystem::remove(temporary_path, error);
  return status;
}

absl::Status ReplaceFile(const std::filesystem::path& path, Bytes bytes) {
  const auto write_bytes = [&](const std::filesystem::path& output_path) {
    std::ofstream output(output_path, std::ios::binary);
    output.write(AsText(bytes).data(), std::ssize(bytes));
    output.close();
    return output.good() ? absl::OkStatus() : AnnotateStatus(path, MakeErrnoError("write"));
  };
  std::error_code error;
  const auto link_status = std::filesystem::symlink_status(path, error);
  const bool is_special_file =
      std::filesystem::exists(link_status) && !std::filesystem::is_regular_file(link_status);
  return is_special_file ? write_bytes(path) : WriteFileAtomically(path, write_bytes);
}

absl::Status ReplacePrivateFile(const std::filesystem::path& path, Bytes bytes) {
  // The target of a link is written in place, and would keep its mode.
  if (std::error_code error; std::filesystem::is_regular_file(path, error))
    chmod(path.c_str(), 0600);
  const mode_t previous_mask = umask(0077);
  absl::Status status = ReplaceFile(path, bytes);
  umask(previous_mask);
  return status;
}

}  // namespace endoeval
