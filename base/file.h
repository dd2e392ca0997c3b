// File handles with positional I/O, and whole-file operations.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/random_access_file.h"

namespace endoeval {

// Owns a file descriptor. Thread-safe. Error messages omit the path ("cannot read: …"): the caller
// adds the user-visible name with AnnotateStatus().
class File final : public RandomAccessFile {
 public:
  static absl::StatusOr<File> Open(const std::filesystem::path& path);
  // Creates a file with mode 0600. Fails if `path` exists.
  static absl::StatusOr<File> Create(const std::filesystem::path& path);
  // Like Create(), but opens an existing file for writing.
  static absl::StatusOr<File> OpenOrCreate(const std::filesystem::path& path);
  // Creates an unlinked file in the temporary directory.
  static absl::StatusOr<File> CreateTemporary();

  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File() override;

  absl::StatusOr<uint64_t> GetSize() const override;
  absl::Status Read(uint64_t offset, std::span<uint8_t> output) const override;
  // Maps large ranges instead of copying them.
  absl::StatusOr<Bytes> View(uint64_t offset, size_t size, Arena& arena) const override;

  absl::Status Write(uint64_t offset, Bytes bytes) const;
  absl::Status Sync() const;

  // Hints; failures are ignored. A preallocated range is faster to write, does not count in the
  // file size, and is released by Truncate(). StartWriteBack() shortens a later Sync().
  void PreallocateRange(uint64_t offset, uint64_t size) const;
  void StartWriteBack(uint64_t offset, uint64_t size) const;
  void Truncate(uint64_t size) const;

  // Starts reading a range into the page cache asynchronously.
  void ReadAhead(uint64_t offset, uint64_t size) const;

  // Advises the kernel to evict the file from the page cache.
  void DropFromCache() const;

  // Acquires a lock that is held until destruction. Returns false if another process holds a
  // conflicting lock. On NFS, an exclusive lock requires a writable file.
  enum class LockMode { kExclusive, kShared };
  absl::StatusOr<bool> TryLock(LockMode mode = LockMode::kExclusive) const;

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  int descriptor_;
};

// Returns the absolute path without ".", ".." or a trailing slash. Does not resolve links.
std::filesystem::path NormalizePath(const std::filesystem::path& path);

// Returns a hash of the device and inode numbers, which is equal for all links to one file, or 0 if
// `path` does not exist.
uint64_t GetFileId(const struct stat& file_stat);
uint64_t GetFileId(const std::filesystem::path& path);

// Makes the entries of `directory` durable. Error messages name the path.
absl::Status SyncDirectory(const std::filesystem::path& directory);

// Returns the contents of a file of at most `max_size` bytes. Error messages name the path.
absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path,
                                          uint64_t max_size = 1 << 20);

// Like ReadSmallFile(), for a command-line path that may be a pipe: `<(git show main:base.json)`.
absl::StatusOr<std::string> ReadFileOrPipe(const std::filesystem::path& path, uint64_t max_size);

// Calls write(temporary_path), which must create that file, and renames it to `path`. The temporary
// path is a hidden sibling of `path`, and is removed on failure. Creates parent directories. Does
// not sync. Returns an error of `write` unchanged; other error messages name `path`.
absl::Status WriteFileAtomically(
    const std::filesystem::path& path,
    absl::FunctionRef<absl::Status(const std::filesystem::path& temporary_path)> write);

// Writes `bytes` with WriteFileAtomically(). A link, a pipe or a device, such as /dev/stdout, is
// written in place instead.
absl::Status ReplaceFile(const std::filesystem::path& path, Bytes bytes);

// Like ReplaceFile(), with mode 0600. Not thread-safe: it changes the process's umask.
absl::Status ReplacePrivateFile(const std::filesystem::path& path, Bytes bytes);

}  // namespace endoeval
