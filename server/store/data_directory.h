// The directory that contains the prepared references, the uploads and, unless PostgreSQL is used,
// the database.
#pragma once

#include <filesystem>
#include <optional>

#include "base/file_region.h"
#include "server/store/database.h"
#include "server/store/uploads.h"

namespace endoeval {

// Thread-safe.
class DataDirectory {
 public:
  enum class Mode { kMustExist, kCreateIfMissing };

  // Migrates an older database. Created files are readable only by their owner. `url` is a
  // PostgreSQL URL, or empty for SQLite.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Open(const std::filesystem::path& root,
                                                             Mode mode,
                                                             const std::string& url = "");

  // Copies the tables to the empty PostgreSQL database at `url`, and renames the SQLite file.
  // REQUIRES: no other process is using `root`.
  static absl::Status MoveToPostgres(const std::filesystem::path& root, const std::string& url);

  // Fails if `root` is on a network file system: SQLite's write-ahead log needs shared memory.
  static absl::Status CheckLocalFileSystem(const std::filesystem::path& root);

  const std::string& url() const { return url_; }

  Database& database() { return database_; }
  const std::filesystem::path& root() const { return root_; }

  // These paths are relative to root().
  static std::filesystem::path GetDatabaseFileName() { return "endoeval.sqlite"; }
  static std::filesystem::path GetReferencesDirectory() { return "references"; }
  static std::filesystem::path GetPacksDirectory() { return "uploads"; }

  std::filesystem::path GetReferencePath(const std::string& file) const {
    return root_ / GetReferencesDirectory() / file;
  }
  std::filesystem::path GetPackPath(const std::string& pack) const {
    return root_ / GetPacksDirectory() / pack;
  }

  FileRegion GetRegion(const std::string& name, const store::StoredFile& file) const {
    return {name, GetPackPath(file.pack), file.pack_offset, file.received_bytes};
  }

  // Returns the bytes available for uploads, excluding a margin for the database.
  uint64_t MeasureFreeSpace() const;

  // Releases the disk blocks of `file` in its pack.
  // REQUIRES: the row of `file` is deleted.
  void DeallocateFile(const store::StoredFile& file) const;

  // Lock file names. They are held by the single server of a SQLite directory; by garbage
  // collection, verification or a backup; and by the running rescore, respectively.
  static constexpr const char *kServeLock = "serve.lock", *kMaintenanceLock = "upkeep.lock",
                              *kRescoreLock = "rescore.lock";
  // The lock is held until the file is closed. Returns nullopt if another process holds it.
  static absl::StatusOr<std::optional<File>> TryLockFile(const std::filesystem::path& path);
  absl::StatusOr<std::optional<File>> TryLock(const char* name) const {
    return TryLockFile(root_ / name);
  }
  // Blocks until the lock is acquired.
  absl::StatusOr<File> Lock(const char* name) const;

 private:
  DataDirectory(const std::filesystem::path& root, const std::string& url);

  std::filesystem::path root_;
  std::string url_;
  Database database_;
};

}  // namespace endoeval
