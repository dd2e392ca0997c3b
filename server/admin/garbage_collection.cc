#include "server/admin/garbage_collection.h"

#include <sys/stat.h>

#include <set>

#include "base/appender.h"
#include "server/admin/rescore.h"
#include "server/store/submissions.h"
#include "server/store/teams.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

// Removes from `files` those that are referenced by the team's uploads, or by its retained
// submissions with an id above `last_submission_id`. Advances `last_submission_id`.
void ExcludeReferencedFiles(Sql& sql, int64_t team_id, absl::Time retention_start,
                            int& last_submission_id, std::vector<store::StoredFile>& files) {
  const auto exclude_listed = [&](const v1::FileList& list) {
    std::set<absl::string_view> digests;
    for (const v1::FileList::File& file : list.files()) digests.insert(file.sha256());
    std::erase_if(files,
                  [&](const store::StoredFile& file) { return digests.contains(file.digest); });
  };
  if (files.empty()) return;
  for (const store::Upload& upload : store::ListUploadsByTeam(sql, team_id))
    exclude_listed(upload.files);
  for (const store::Submission& submission : store::ListSubmissionsByTeam(sql, team_id)) {
    const bool is_retained =
        submission.is_pending() ||
        (submission.submitted() >= retention_start && store::WasScored(sql, submission));
    if (submission.id() > last_submission_id && is_retained && !files.empty()) {
      const std::optional<v1::FileList> list = store::FindSubmissionFiles(sql, submission.id());
      list ? exclude_listed(*list) : files.clear();  // A damaged list may reference any file.
    }
    last_submission_id = std::max(last_submission_id, submission.id());
  }
}

absl::Status CollectTeamFiles(DataDirectory& directory, int64_t team_id, absl::Time now,
                              absl::Duration scored_retention) {
  std::vector<store::StoredFile> unreferenced;
  int last_submission_id = 0;
  // The full scan runs in a read transaction. The write transaction scans only newer submissions.
  RETURN_IF_ERROR(directory.database().Read([&](Sql& sql) {
    unreferenced = store::ListFilesByTeam(sql, team_id);
    std::erase_if(unreferenced, [&](const store::StoredFile& file) {
      return file.update_time > now - kUploadRetentionTime;
    });
    ExcludeReferencedFiles(sql, team_id, now - scored_retention, last_submission_id, unreferenced);
    return absl::OkStatus();
  }));
  if (unreferenced.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(directory.database().Write([&](Sql& sql) {
    ExcludeReferencedFiles(sql, team_id, now - scored_retention, last_submission_id, unreferenced);
    for (const store::StoredFile& file : unreferenced) store::DeleteFile(sql, team_id, file);
    return absl::OkStatus();
  }));
  for (const store::StoredFile& file : unreferenced) directory.DeallocateFile(file);
  return absl::OkStatus();
}

// Returns the files in `subdirectory` that have no writer and were last modified over an hour ago.
std::vector<fs::path> ListIdleFiles(const fs::path& subdirectory, absl::Time now) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(subdirectory, error)) {
    const absl::Time modification_time =
        absl::FromChrono(std::chrono::file_clock::to_sys(entry.last_write_time(error)));
    if (!error && modification_time < now - absl::Hours(1) && !Appender::IsInUse(entry.path()))
      files.push_back(entry.path());
  }
  return files;
}

// True if `pack` has bytes after `end`, or blocks that a crashed writer preallocated.
bool HasExcessSpace(const fs::path& pack, uint64_t end) {
  constexpr int64_t kMetadataAllowance = int64_t{1} << 20;
  struct stat file_stat{};
  if (stat(pack.c_str(), &file_stat) != 0 || std::cmp_less(file_stat.st_size, end)) return false;
  return std::cmp_greater(file_stat.st_size, end) ||
         file_stat.st_blocks * 512 > file_stat.st_size + kMetadataAllowance;
}

absl::Status RemoveOrphanedFiles(DataDirectory& directory, absl::Time now) {
  const std::vector<fs::path> packs =
      ListIdleFiles(directory.root() / DataDirectory::GetPacksDirectory(), now);
  const std::vector<fs::path> references =
      ListIdleFiles(directory.root() / DataDirectory::GetReferencesDirectory(), now);
  return directory.database().Read([&](Sql& sql) {
    std::error_code ignored_error;
    std::set<fs::path> reference_files;
    for (const store::ReferenceVersion& version : store::ListReferenceVersions(sql))
      reference_files.insert(version.file);
    // If the database belongs to another data directory, every file appears to be orphaned.
    const auto has_file = [&](const store::ReferenceVersion& version) {
      return fs::exists(directory.GetReferencePath(version.file), ignored_error);
    };
    if (reference_files.empty() || !std::ranges::all_of(store::ListCurrentVersions(sql), has_file))
      return absl::OkStatus();
    for (const fs::path& file : references) {
      if (file.extension() == ".ref" && !reference_files.contains(file.filename()))
        fs::remove(file, ignored_error);
    }
    for (const fs::path& pack : packs) {
      if (pack.extension() != ".pack") continue;
      const std::optional<uint64_t> end = store::FindPackEnd(sql, pack.filename());
      if (!end) fs::remove(pack, ignored_error);
      if (end && HasExcessSpace(pack, *end)) fs::resize_file(pack, *end, ignored_error);
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status CollectGarbage(DataDirectory& directory, absl::Time now,
                            absl::Duration scored_retention) {
  ASSIGN_OR_RETURN(const std::optional<File> lock,
                   directory.TryLock(DataDirectory::kMaintenanceLock));
  if (!lock) return absl::OkStatus();
  RETURN_IF_ERROR(directory.database().Write([&](Sql& sql) {
    store::DeleteUploadsBefore(sql, now - kUploadRetentionTime);
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const auto teams, directory.database().Fetch(store::ListTeams));
  for (const store::Team& team : teams)
    RETURN_IF_ERROR(CollectTeamFiles(directory, team.id, now, scored_retention));
  ASSIGN_OR_RETURN(const std::optional<File> rescore_lock,
                   directory.TryLock(DataDirectory::kRescoreLock));
  if (!rescore_lock) return absl::OkStatus();
  RETURN_IF_ERROR(DeleteUnfinishedVersions(directory));
  return RemoveOrphanedFiles(directory, now);
}

}  // namespace endoeval
