#include "server/store/data_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "server/store/postgres.h"
#include "server/store/schema.h"
#include "server/store/sqlite.h"

namespace endoeval {

namespace fs = std::filesystem;

DataDirectory::DataDirectory(const fs::path& root, const std::string& url)
    : root_(root), url_(url), database_([file = root / GetDatabaseFileName(), url] {
        return url.empty() ? ConnectToSqlite(file) : ConnectToPostgres(url);
      }) {}

absl::Status DataDirectory::MoveToPostgres(const fs::path& root, const std::string& url) {
  ASSIGN_OR_RETURN(std::unique_ptr<DataDirectory> from, Open(root, Mode::kMustExist, ""));
  DataDirectory to(root, url);
  RETURN_IF_ERROR(MigrateSchema(to.database_));
  RETURN_IF_ERROR(CopyTables(from->database_, to.database_));
  from.reset();
  std::error_code error;
  fs::rename(root / GetDatabaseFileName(), root / GetDatabaseFileName().concat(".moved"), error);
  return error ? MakeInternalError("cannot rename the SQLite file: ", error.message())
               : SyncDirectory(root);
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Open(const fs::path& root, Mode mode,
                                                                   const std::string& url) {
  std::unique_ptr<DataDirectory> directory(new DataDirectory(root, url));
  std::error_code error;
  // Checked before the database, because a concurrent process creates the database first.
  const bool has_references = !fs::is_empty(root / GetReferencesDirectory(), error) && !error;
  bool exists = fs::exists(root / GetDatabaseFileName(), error);
  if (!url.empty()) {
    if (exists)
      return MakeInputError(
          root.string(),
          " stores its tables in SQLite; `endoeval-server move` migrates them to PostgreSQL");
    ASSIGN_OR_RETURN(exists,
                     directory->database_.Fetch([](Sql& sql) { return sql.HasTable("format"); }));
  }
  if (!exists && has_references) {
    return MakeInputError(
        root.string(), " has references, but ",
        url.empty() ? "no SQLite database" : "the PostgreSQL database has no tables",
        "; set the correct --database or ENDOEVAL_DATABASE, or restore a backup");
  }
  if (!exists && mode == Mode::kMustExist)
    return MakeInputError(root.string(),
                          ": not a data directory; `endoeval-server import` creates one");
  if (fs::create_directories(root, error)) fs::permissions(root, fs::perms::owner_all, error);
  if (error) return MakeInputError(root.string(), ": cannot create directory: ", error.message());
  if (!exists) {
    // Created here to set its permissions, which SQLite copies to its journal. A concurrent process
    // may have created it already.
    if (url.empty()) File::Create(root / GetDatabaseFileName()).IgnoreError();
    RETURN_IF_ERROR(SyncDirectory(fs::absolute(root / "..")));
  }
  RETURN_IF_ERROR(MigrateSchema(directory->database_));
  for (const fs::path& subdirectory : {GetReferencesDirectory(), GetPacksDirectory()}) {
    if (mkdir((root / subdirectory).c_str(), 0700) == 0) RETURN_IF_ERROR(SyncDirectory(root));
  }
  return directory;
}

absl::Status DataDirectory::CheckLocalFileSystem(const fs::path& root) {
  // NFS, SMB, SMB2, CIFS, Ceph, Lustre, GPFS, BeeGFS and two kinds of AFS.
  constexpr uint32_t kNetworkTypes[] = {0x6969,     0x517B,     0xFE534D42, 0xFF534D42, 0x00C36400,
                                        0x0BD00BD0, 0x47504653, 0x19830326, 0x5346414F, 0x6B414653};
  struct statfs file_system{};
  for (fs::path path = NormalizePath(root);
       statfs(path.c_str(), &file_system) != 0 && path.has_relative_path();)
    path = path.parent_path();
  if (!std::ranges::contains(kNetworkTypes, static_cast<uint32_t>(file_system.f_type)))
    return absl::OkStatus();
  return MakeInputError(
      root.string(),
      " is on a network file system, where SQLite can corrupt its tables. Use a local disk, or "
      "PostgreSQL with --database; `endoeval-server move` migrates existing tables");
}

absl::StatusOr<std::optional<File>> DataDirectory::TryLockFile(const fs::path& path) {
  ASSIGN_OR_RETURN(File file, AnnotateStatus(path, File::OpenOrCreate(path)));
  ASSIGN_OR_RETURN(const bool is_locked, AnnotateStatus(path, file.TryLock()));
  return is_locked ? std::optional<File>(std::move(file)) : std::nullopt;
}

absl::StatusOr<File> DataDirectory::Lock(const char* name) const {
  while (true) {
    ASSIGN_OR_RETURN(std::optional<File> lock, TryLock(name));
    if (lock) return *std::move(lock);
    absl::SleepFor(absl::Milliseconds(100));
  }
}

uint64_t DataDirectory::MeasureFreeSpace() const {
  constexpr uint64_t kMargin = uint64_t{64} << 20;
  std::error_code error;  // After an error the space is treated as unlimited, until a write fails.
  return std::max(fs::space(root_ / GetPacksDirectory(), error).available, kMargin) - kMargin;
}

void DataDirectory::DeallocateFile(const store::StoredFile& file) const {
  const int pack = open(GetPackPath(file.pack).c_str(), O_WRONLY | O_CLOEXEC);
  if (pack < 0) return;
  // Without support for hole punching, the space is reclaimed when the pack is deleted.
  fallocate(pack, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(file.pack_offset),
            static_cast<off_t>(file.received_bytes));
  close(pack);
}

}  // namespace endoeval
