#include "server/admin/import.h"

#include <unistd.h>

#include <set>

#include "absl/algorithm/container.h"
#include "base/file_tree.h"
#include "base/sha256.h"
#include "base/text.h"
#include "scoring/aggregation.h"
#include "server/admin/exposure.h"
#include "server/admin/rules.h"
#include "server/common/access.h"
#include "server/common/audit.h"
#include "server/store/challenges.h"

namespace endoeval {
namespace {

// Also warns of shared sequences, because the input of one task can be the reference of another:
// view synthesis needs the rig's pose, on which matching is scored.
std::vector<std::string> ListImportWarnings(ReferenceLoader& references, Sql& sql,
                                            const ReferenceIndex& index) {
  std::vector<std::string> empty_frames, warnings(index.warnings().begin(), index.warnings().end());
  std::set<std::string> names;
  for (const SequenceInfo& sequence : index.sequences()) {
    names.insert(sequence.name());
    for (const FrameInfo& frame : sequence.frames()) {
      if (frame.valid() == 0) empty_frames.push_back(JoinPath(sequence.name(), frame.name()));
    }
  }
  if (!empty_frames.empty()) warnings.push_back(FormatEmptyFramesWarning(empty_frames));
  for (const LoadedBenchmark& other :
       ListVisibleBenchmarks(references, sql, Principal::MakeOrganiser())) {
    std::vector<std::string> shared;
    for (const SequenceInfo& sequence : other.index().sequences()) {
      if (names.contains(sequence.name())) shared.push_back(sequence.name());
    }
    if (shared.empty()) continue;
    warnings.push_back(absl::StrCat(
        "the reference shares ", JoinTruncated(shared), " with ", other.row.name,
        "; check that the inputs of one benchmark do not disclose the reference of the other"));
  }
  return warnings;
}

// True if `status` rejects a request, so that its transaction was certainly rolled back.
bool IsRejection(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) ||
         absl::IsAlreadyExists(status) || absl::IsOutOfRange(status) ||
         absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

}  // namespace

absl::Status PrepareReferenceVersion(
    const DataDirectory& directory, Reference& reference, const Progress& progress,
    absl::FunctionRef<absl::Status(const std::string&, const std::shared_ptr<Reference>&)> commit,
    const std::string& source_stamp) {
  const std::string file = GenerateRandomHex(16) + ".ref";
  const std::filesystem::path path = directory.GetReferencePath(file);
  RETURN_IF_ERROR(WritePreparedFile(reference, path, source_stamp, progress).status());
  ASSIGN_OR_RETURN(const std::shared_ptr<Reference> prepared, OpenPreparedFile(path));
  absl::Status status = commit(file, prepared);
  // After any other error the commit may have succeeded. CollectGarbage() removes the file if not.
  if (IsRejection(status)) unlink(path.c_str());
  return status;
}

absl::StatusOr<std::vector<std::string>> AddPreparedBenchmark(ReferenceLoader& references, Sql& sql,
                                                              const std::string& name,
                                                              const std::string& file,
                                                              Reference& prepared, Rules rules,
                                                              bool force, absl::Time now) {
  const ReferenceIndex& index = prepared.index();
  if (NeedsDefaultSplit(rules)) RETURN_IF_ERROR(ChooseDefaultSplit(sql, name, prepared, rules));
  RETURN_IF_ERROR(CheckRules(rules, index));
  ASSIGN_OR_RETURN(const Exposures exposures, FindExposures(sql, name, rules, prepared));
  if (!force) RETURN_IF_ERROR(RejectExposures(exposures));
  std::vector<std::string> warnings = ListImportWarnings(references, sql, index);
  const int64_t version_id = store::AddReferenceVersion(sql, name, file, now).id;
  store::SaveReferenceIndex(sql, version_id, index);
  store::AddBenchmark(sql, name, rules, version_id);
  RecordAuditEvent(sql, now,
                   absl::StrCat("imported ", name, " (", index.protocol(), ") with reference ",
                                index.digest(), exposures.empty() ? "" : ", by --force"));
  return warnings;
}

int64_t CountEntries(Sql& sql, int64_t benchmark_id) {
  return absl::c_count_if(store::ListSubmissionsByBenchmark(sql, benchmark_id),
                          [&](const store::Submission& submission) {
                            return submission.is_charged() || store::WasScored(sql, submission);
                          });
}

absl::StatusOr<std::vector<std::string>> BenchmarkImporter::ImportBenchmark(
    const std::string& name, Reference& reference, const Rules& rules, bool force,
    const Progress& progress) {
  const auto check_name_unused = [&](Sql& sql) {
    if (!store::FindBenchmark(sql, name)) return absl::OkStatus();
    return MakeInputError("benchmark ", name,
                          " already exists; `rescore` replaces its reference, `configure` changes "
                          "its rules, and `remove` deletes it");
  };
  RETURN_IF_ERROR(directory_.database().Read(check_name_unused));
  std::vector<std::string> warnings;
  RETURN_IF_ERROR(PrepareReferenceVersion(
      directory_, reference, progress,
      [&](const std::string& file, const std::shared_ptr<Reference>& prepared) {
        return directory_.database().Write([&](Sql& sql) -> absl::Status {
          RETURN_IF_ERROR(check_name_unused(sql));
          ASSIGN_OR_RETURN(warnings, AddPreparedBenchmark(references_, sql, name, file, *prepared,
                                                          rules, force, clock_()));
          return absl::OkStatus();
        });
      }));
  return warnings;
}

absl::Status RemoveBenchmark(DataDirectory& directory, const std::string& name, bool force,
                             absl::Time now) {
  ASSIGN_OR_RETURN(const File lock, directory.Lock(DataDirectory::kMaintenanceLock));
  std::vector<store::ReferenceVersion> versions;
  RETURN_IF_ERROR(directory.database().Write([&](Sql& sql) -> absl::Status {
    // Only the id is loaded, because the rules or the reference may be damaged.
    const store::Benchmark benchmark{store::FindBenchmarkId(sql, SanitizeText(name)), name, {}, {}};
    if (benchmark.id == 0)
      return FindVisibleBenchmarkRow(sql, Principal::MakeOrganiser(), name).status();
    const int64_t entry_count = CountEntries(sql, benchmark.id);
    if (entry_count > 0 && !force) {
      return MakeInputError(name, " has ", FormatCount(entry_count, "submission"),
                            ", which would be deleted permanently; pass --force to confirm");
    }
    versions = store::ListVersionsOfBenchmark(sql, name);
    store::DeleteBenchmark(sql, benchmark);
    const std::vector<store::Benchmark> remaining = store::ListAllBenchmarks(sql);
    for (const ChallengeRules& challenge : store::ListChallenges(sql)) {
      if (absl::c_none_of(remaining, [&](const store::Benchmark& other) {
            return other.rules.challenge() == challenge.name();
          }))
        store::DeleteChallenge(sql, challenge.name());
    }
    RecordAuditEvent(
        sql, now, absl::StrCat("removed ", name, " with ", FormatCount(entry_count, "submission")));
    return absl::OkStatus();
  }));
  for (const store::ReferenceVersion& version : versions)
    unlink(directory.GetReferencePath(version.file).c_str());
  return absl::OkStatus();
}

}  // namespace endoeval
