#include "server/admin/verify.h"

#include <ranges>

#include "base/parallel.h"
#include "base/sha256.h"
#include "base/text.h"
#include "datasets/prepared_file.h"
#include "server/store/benchmarks.h"
#include "server/store/schema.h"
#include "server/store/submissions.h"

namespace endoeval {
namespace {

absl::Status VerifyFile(const DataDirectory& directory, const store::StoredFile& file) {
  ASSIGN_OR_RETURN(const std::string digest,
                   Sha256::ComputeRegionDigest(directory.GetRegion("", file)));
  return digest == file.digest
             ? absl::OkStatus()
             : MakeInputError("the file at byte ", file.pack_offset, " does not match its digest");
}

// Appends a description of each problem to `problems`. Returns the number of results.
int VerifyTables(Sql& sql, std::vector<std::string>& problems) {
  for (const std::string& problem : sql.CheckIntegrity())
    problems.push_back("the database: " + problem);
  for (const std::string& problem : FindDamagedMessages(sql))
    problems.push_back("the database: " + problem);
  int result_count = 0;
  for (const store::Benchmark& benchmark : store::ListAllBenchmarks(sql)) {
    for (const store::Submission& submission :
         store::ListSubmissionsByBenchmark(sql, benchmark.id)) {
      const std::vector<int64_t> versions = store::ListScoredVersions(sql, submission.id());
      result_count += static_cast<int>(versions.size());
      if (submission.state() == v1::Submission::SCORED &&
          !std::ranges::contains(versions, benchmark.reference_version.id))
        problems.push_back(absl::StrCat("submission ", submission.id(), " has no result"));
    }
  }
  return result_count;
}

}  // namespace

std::vector<TeamFile> ListCompleteFiles(Sql& sql) {
  std::vector<TeamFile> files;
  for (const store::Team& team : store::ListTeams(sql)) {
    for (store::StoredFile& file : store::ListFilesByTeam(sql, team.id)) {
      if (file.received_bytes == file.size) files.push_back({team, std::move(file)});
    }
  }
  return files;
}

absl::StatusOr<std::string> VerifyData(DataDirectory& directory, bool drop_damaged) {
  ASSIGN_OR_RETURN(const File lock, directory.Lock(DataDirectory::kMaintenanceLock));
  ASSIGN_OR_RETURN(const int cleared_count,
                   directory.database().Write([&](Sql& sql) -> absl::StatusOr<int> {
                     return drop_damaged ? ClearDamagedMessagesOfTeams(sql) : 0;
                   }));
  std::vector<std::string> problems;
  ASSIGN_OR_RETURN(const int result_count, directory.database().Fetch([&](Sql& sql) {
    return VerifyTables(sql, problems);
  }));
  // The file of a superseded reference version is never read.
  ASSIGN_OR_RETURN(const auto versions, directory.database().Fetch(store::ListCurrentVersions));
  for (const store::ReferenceVersion& version : versions) {
    if (const absl::Status status = VerifyPreparedFile(directory.GetReferencePath(version.file));
        !status.ok())
      problems.emplace_back(status.message());
  }
  ASSIGN_OR_RETURN(const auto files, directory.database().Fetch(ListCompleteFiles));
  std::vector<absl::Status> statuses(files.size());
  RETURN_IF_ERROR(ParallelFor(files.size(), GetCoreCount(), [&](size_t i, int /*thread*/) {
    statuses[i] = VerifyFile(directory, files[i].file);
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(directory.database().Write([&](Sql& sql) {
    for (const auto& [stored, status] : std::views::zip(files, statuses)) {
      if (stored.file.is_damaged == status.ok())
        store::SetFileDamaged(sql, stored.team.id, stored.file, !status.ok());
    }
    return absl::OkStatus();
  }));
  const bool has_only_upload_damage = problems.empty();
  std::vector<TeamFile> damaged_files;
  for (size_t i = 0; i < files.size(); ++i) {
    if (statuses[i].ok()) continue;
    damaged_files.push_back(files[i]);
    problems.push_back(absl::StrCat(directory.GetPackPath(files[i].file.pack).string(), ", from ",
                                    files[i].team.name, ": ", statuses[i].message()));
  }
  std::string summary =
      absl::StrCat(FormatCount(std::ssize(versions), "reference"), ", ",
                   FormatCount(std::ssize(files) - std::ssize(damaged_files), "uploaded file"),
                   " and ", FormatCount(result_count, "result"), " are intact");
  if (cleared_count > 0)
    absl::StrAppend(&summary, "; cleared ", FormatCount(cleared_count, "damaged record"));
  if (problems.empty()) return summary;
  if (!has_only_upload_damage || !drop_damaged) {
    return MakeInternalError(
        "the data is damaged: ", CombineErrors(problems).message(),
        has_only_upload_damage
            ? "\nThe scores are unaffected. A team repairs an upload by submitting the same files "
              "again; `backup` and `restore` omit such uploads with --drop-damaged."
            : "\n`rescore` repairs a damaged reference or result, and --drop-damaged lets `backup` "
              "and `restore` clear damaged file lists and details. Damaged rules need an earlier "
              "backup, or `remove`.");
  }
  RETURN_IF_ERROR(directory.database().Write([&](Sql& sql) {
    for (const auto& [team, file] : damaged_files) store::DeleteFile(sql, team.id, file);
    return absl::OkStatus();
  }));
  return absl::StrCat(summary, "; omitted ",
                      FormatCount(std::ssize(damaged_files), "damaged upload"));
}

}  // namespace endoeval
