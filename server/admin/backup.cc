#include "server/admin/backup.h"

#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "base/sha256.h"
#include "server/admin/verify.h"
#include "server/store/benchmarks.h"
#include "server/store/schema.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStagingSuffix = ".incomplete-";
constexpr const char* kStagingLock = DataDirectory::kServeLock;

absl::Status CopyFileDurably(const fs::path& from, const fs::path& destination_path) {
  std::error_code error;
  fs::copy_file(from, destination_path, fs::copy_options::skip_existing, error);
  if (!error)
    fs::permissions(destination_path, fs::perms::owner_read | fs::perms::owner_write, error);
  if (error) return MakeInternalError(from.string(), ": cannot copy file: ", error.message());
  ASSIGN_OR_RETURN(const File copy, AnnotateStatus(destination_path, File::Open(destination_path)));
  return AnnotateStatus(destination_path, copy.Sync());
}

// Removes the staging directories of interrupted copies, which contain reference data. A running
// copy holds the lock of its staging directory.
void RemoveStaleStagingDirectories(const fs::path& directory, const fs::path& source) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
    const fs::path lock_path = entry.path() / kStagingLock;
    if (!entry.path().extension().string().starts_with(kStagingSuffix) || entry.is_symlink(error) ||
        fs::equivalent(entry.path(), source, error) ||
        !fs::exists(entry.path() / DataDirectory::GetDatabaseFileName(), error))
      continue;
    if (const auto lock = DataDirectory::TryLockFile(lock_path); lock.ok() && *lock)
      fs::remove_all(entry.path(), error);
  }
}

// Copies the data directory `from` to `destination` through a staging directory. `copy_database`
// writes the database to the given path, and the files that the database lists are copied after it.
absl::StatusOr<std::string> CopyDataDirectory(
    const fs::path& from, const fs::path& destination, bool drop_damaged,
    absl::FunctionRef<absl::Status(const fs::path&)> copy_database) {
  const fs::path destination_path = NormalizePath(destination);
  std::error_code error;
  if (fs::exists(destination_path, error) && !fs::is_empty(destination_path, error))
    return MakeInputError(destination.string(), ": the destination directory is not empty");
  RemoveStaleStagingDirectories(destination_path.parent_path(), from);
  const fs::path staging_path =
      absl::StrCat(destination_path.string(), kStagingSuffix, GenerateRandomHex(4));
  if (fs::create_directories(staging_path, error))
    fs::permissions(staging_path, fs::perms::owner_all, error);
  if (error)
    return MakeInputError(staging_path.string(), ": cannot create directory: ", error.message());
  const absl::Cleanup remove_staging = [&] { fs::remove_all(staging_path, error); };
  ASSIGN_OR_RETURN(const std::optional<File> lock,
                   DataDirectory::TryLockFile(staging_path / kStagingLock));
  RETURN_IF_ERROR(copy_database(staging_path / DataDirectory::GetDatabaseFileName()));

  ASSIGN_OR_RETURN(std::unique_ptr<DataDirectory> copy,
                   DataDirectory::Open(staging_path, DataDirectory::Mode::kMustExist));
  std::set<fs::path> files;
  RETURN_IF_ERROR(copy->database().Write([&](Sql& sql) {
    store::DeletePartialFiles(sql);  // Uploads may still be appending to them.
    for (const store::ReferenceVersion& version : store::ListCurrentVersions(sql))
      files.insert(DataDirectory::GetReferencesDirectory() / version.file);
    for (const auto& [team, file] : ListCompleteFiles(sql))
      files.insert(DataDirectory::GetPacksDirectory() / file.pack);
    return absl::OkStatus();
  }));
  for (const fs::path& file : files) {
    // VerifyData() reports a missing file, with the name of its team.
    if (fs::exists(from / file, error))
      RETURN_IF_ERROR(CopyFileDurably(from / file, staging_path / file));
  }
  absl::StatusOr<std::string> summary = VerifyData(*copy, drop_damaged);
  if (!summary.ok()) {
    return MakeInternalError(
        absl::StrReplaceAll(summary.status().message(), {{staging_path.string(), from.string()}}));
  }
  copy.reset();
  for (const fs::path& subdirectory :
       {DataDirectory::GetReferencesDirectory(), DataDirectory::GetPacksDirectory(), fs::path()})
    RETURN_IF_ERROR(SyncDirectory(staging_path / subdirectory));
  fs::rename(staging_path, destination_path, error);
  if (error)
    return MakeInternalError(destination.string(), ": cannot create directory: ", error.message());
  RETURN_IF_ERROR(SyncDirectory(destination_path.parent_path()));
  return summary;
}

}  // namespace

absl::StatusOr<std::string> CreateBackup(DataDirectory& directory, const fs::path& destination,
                                         bool drop_damaged) {
  ASSIGN_OR_RETURN(const File lock, directory.Lock(DataDirectory::kMaintenanceLock));
  const auto copy_database = [&](const fs::path& file) -> absl::Status {
    ASSIGN_OR_RETURN(const auto copy, DataDirectory::Open(file.parent_path(),
                                                          DataDirectory::Mode::kCreateIfMissing));
    return CopyTables(directory.database(), copy->database());
  };
  return CopyDataDirectory(directory.root(), destination, drop_damaged, copy_database);
}

absl::StatusOr<std::string> RestoreBackup(const fs::path& backup, const fs::path& destination,
                                          bool drop_damaged) {
  std::error_code error;
  const fs::path database = backup / DataDirectory::GetDatabaseFileName();
  if (!fs::exists(database, error))
    return MakeInputError(backup.string(), ": not a backup: missing ",
                          DataDirectory::GetDatabaseFileName().string());
  if (fs::file_size(database.string() + "-wal", error) > 0 && !error) {
    return MakeInputError(backup.string(),
                          ": expected a backup, got a data directory that is in use; copy it with "
                          "`endoeval-server backup`");
  }
  return CopyDataDirectory(backup, destination, drop_damaged,
                           [&](const fs::path& file) { return CopyFileDurably(database, file); });
}

}  // namespace endoeval
