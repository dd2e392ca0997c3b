#include "server/submission/submission_handler.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "base/sha256.h"
#include "base/text.h"
#include "proto/details.h"
#include "server/common/log.h"
#include "server/common/refusal.h"
#include "server/queue/stored_job.h"
#include "server/store/refusals.h"

namespace endoeval {
namespace {

using Labels = google::protobuf::Map<std::string, std::string>;

constexpr uint64_t kDefaultTeamBytes = uint64_t{200} * 1000 * 1000 * 1000;

absl::Status CheckOptions(const LoadedBenchmark& benchmark, const v1::FileList& list) {
  if (!benchmark.is_held_out() || !list.options().allow_missing()) return absl::OkStatus();
  return MakeInputError(
      "--allow-missing is refused by ", benchmark.row.name,
      ", whose reference is held out: it would allow probing one frame at a time");
}

// Returns the indices in `list` of the files that are scored.
absl::StatusOr<std::vector<int>> MatchScoredFiles(const store::Team& team,
                                                  const LoadedBenchmark& benchmark,
                                                  const v1::FileList& list) {
  RETURN_IF_ERROR(CheckEligibility(team, benchmark.row));
  RETURN_IF_ERROR(CheckOptions(benchmark, list));
  ASSIGN_OR_RETURN(const PredictionFiles predictions, MatchFileList(benchmark.index(), list));
  return predictions.GetMatchedFileIndices();
}

std::string ComputeContentDigest(const v1::FileList& list,
                                 const std::vector<int>& matched_indices) {
  std::map<absl::string_view, const v1::FileList::File*> by_name;
  for (const int index : matched_indices) by_name[list.files(index).name()] = &list.files(index);
  const v1::PredictionOptions& options = list.options();
  const double scale = options.has_scale() ? options.scale() : 1;
  Sha256 hash;
  hash.AddField(absl::StrCat(list.benchmark(), " ", int{options.inverse_depth()},
                             int{options.allow_missing()}, int{list.check_only()}, " ",
                             std::bit_cast<uint64_t>(scale)));
  const std::array layout_options = {options.frame_order(), options.pose_convention(),
                                     options.quaternion_order(), options.image_size()};
  // Absent options are not hashed, so that the digests of stored submissions stay valid.
  for (size_t i = 0; i < layout_options.size(); ++i) {
    if (!layout_options[i].empty()) hash.AddField(absl::StrCat(i, "=", layout_options[i]));
  }
  for (const auto& [name, file] : by_name) {
    hash.AddField(name);
    hash.AddField(file->sha256());
  }
  return hash.Finish();
}

// Returns the first submission in `history` that has `content_digest` and all of `labels`, or null.
// Refused and failed submissions are ignored, so that they can be retried.
const store::Submission* FindDuplicateSubmission(const std::vector<store::Submission>& history,
                                                 const std::string& content_digest,
                                                 const Labels& labels = {}) {
  const auto found = absl::c_find_if(history, [&](const store::Submission& submission) {
    const Labels& stored_labels = submission.proto.details().labels();
    return submission.content_digest == content_digest &&
           (submission.is_pending() || submission.is_charged()) &&
           absl::c_all_of(labels, [&](const auto& label) {
             return stored_labels.contains(label.first) &&
                    stored_labels.at(label.first) == label.second;
           });
  });
  return found == history.end() ? nullptr : &*found;
}

// Adds the incomplete files to `requested`, and returns the number of missing bytes. If
// `is_repeated`, only damaged files are requested, and garbage-collected ones are not.
uint64_t ListMissingFiles(Sql& sql, const store::Upload& upload,
                          const std::vector<int>& matched_indices, bool is_repeated,
                          v1::WantedFiles& requested) {
  std::set<std::pair<absl::string_view, uint64_t>> seen_files;
  uint64_t missing_bytes = 0;
  for (const int index : matched_indices) {
    const v1::FileList::File& file = upload.files.files(index);
    if (!seen_files.emplace(file.sha256(), file.size()).second) continue;
    const std::optional<store::StoredFile> stored = store::FindFile(sql, upload.team_id, file);
    if (stored ? stored->received_bytes == file.size() : is_repeated) continue;
    v1::WantedFiles::File& missing = *requested.add_files();
    missing.set_index(index);
    missing.set_offset(stored ? stored->received_bytes : 0);
    missing_bytes += file.size() - missing.offset();
  }
  return missing_bytes;
}

// Reservations of other teams are not subtracted from the free space: listing files costs a team
// nothing, so it must not block other teams. With several teams, each may by default use half of
// the space that the others leave free.
absl::Status CheckStorageLimit(const DataDirectory& directory, const TeamLimits& limits, Sql& sql,
                               const store::Upload& upload, absl::Time now) {
  if (upload.reserved_bytes == 0) return absl::OkStatus();
  const uint64_t available_bytes = directory.MeasureFreeSpace();
  if (upload.reserved_bytes > available_bytes) {
    return MakeInternalError("the server has insufficient disk space for ",
                             FormatByteCount(upload.reserved_bytes),
                             "; no quota was spent. Please notify the organiser.");
  }
  const uint64_t stored_bytes = store::SumStoredBytes(sql, upload.team_id);
  const uint64_t used_bytes =
      stored_bytes + store::SumReservedBytes(sql, upload.team_id, upload.id, now);
  const bool is_shared = store::CountTeams(sql) > 1;
  const uint64_t limit = limits.max_stored_bytes.value_or(
      is_shared ? std::min(kDefaultTeamBytes, available_bytes / 2 + stored_bytes / 2)
                : kDefaultTeamBytes);
  if (used_bytes + upload.reserved_bytes <= limit) return absl::OkStatus();
  return MakePermissionError("these files need ", FormatByteCount(upload.reserved_bytes),
                             ", and your team uses ", FormatByteCount(used_bytes),
                             " of its limit of ", FormatByteCount(limit),
                             "; ask the organiser to raise it");
}

// Tells only the organiser, because the team must not learn what another has submitted.
void ReportIdenticalFiles(Sql& sql, int id, const store::Team& team, absl::Time now) {
  const std::vector<int> other_ids = store::ListIdenticalSubmissions(sql, id);
  if (other_ids.empty()) return;
  const std::string other_team = store::FindSubmission(sql, other_ids[0])->proto.team();
  LogInfo("identical_files", {{"submission", id},
                              {"team", team.name},
                              {"other_submission", other_ids[0]},
                              {"other_team", other_team}});
  store::AddAuditEvent(sql, {now, "server",
                             absl::StrCat("submission ", id, " of ", team.name,
                                          " has files identical to those of submission ",
                                          other_ids[0], " of ", other_team)});
}

}  // namespace

absl::StatusOr<v1::WantedFiles> SubmissionHandler::MatchFiles(const Principal& principal,
                                                              const v1::FileList& list) {
  RETURN_IF_ERROR(RequireTeam(principal));
  ASSIGN_OR_RETURN(
      const LoadedBenchmark benchmark,
      FindVisibleBenchmark(references_, directory_.database(), principal, list.benchmark()));
  ASSIGN_OR_RETURN(const std::vector<int> matched_indices,
                   MatchScoredFiles(principal.team, benchmark, list));
  v1::WantedFiles requested;
  for (const int index : matched_indices) requested.add_files()->set_index(index);
  return requested;
}

absl::StatusOr<v1::WantedFiles> SubmissionHandler::BeginUpload(const Principal& principal,
                                                               v1::FileList list) {
  const absl::Time received_time = clock_();
  RETURN_IF_ERROR(RequireTeam(principal));
  ASSIGN_OR_RETURN(
      const LoadedBenchmark matched_benchmark,
      FindVisibleBenchmark(references_, directory_.database(), principal, list.benchmark()));
  ASSIGN_OR_RETURN(const std::vector<int> matched_indices,
                   MatchScoredFiles(principal.team, matched_benchmark, list));
  // Unmatched files are cleared, not erased, because Chunk.file is an index into the list.
  auto next = matched_indices.begin();
  for (int index = 0; index < list.files_size(); ++index) {
    if (next == matched_indices.end() || *next != index) {
      list.mutable_files(index)->Clear();
    } else if (list.files(*next++).sha256().size() != Sha256::kSize) {
      return MakeInputError(list.files(index).name(), ": expected a SHA-256 of ", Sha256::kSize,
                            " bytes in the file list, got ", list.files(index).sha256().size());
    }
  }
  store::Upload upload{GenerateRandomHex(16),
                       principal.team.id,
                       matched_benchmark.row.id,
                       ComputeContentDigest(list, matched_indices),
                       received_time,
                       0,
                       std::move(list)};

  // Idle workers score the files as they arrive.
  const absl::Cleanup notify_workers = [&] { job_queued_.NotifyAll(); };
  return directory_.database().Write([&](Sql& sql) -> absl::StatusOr<v1::WantedFiles> {
    ASSIGN_OR_RETURN(const LoadedBenchmark benchmark,
                     FindVisibleBenchmark(references_, sql, principal, upload.files.benchmark()));
    if (const std::optional<store::Upload> existing =
            store::FindUploadByContent(sql, upload.team_id, upload.content_digest)) {
      upload.id = existing->id;
      upload.received_time = existing->received_time;
    }
    v1::WantedFiles requested;
    requested.set_upload(upload.id);
    requested.add_encodings(v1::Chunk::SHUFFLED_ZSTD);
    const std::vector<store::Submission> history =
        store::ListSubmissionsByTeam(sql, upload.team_id);
    const bool is_repeated = FindDuplicateSubmission(history, upload.content_digest) != nullptr;
    if (!is_repeated) {
      RETURN_IF_ERROR(CheckAdmission(limits_, benchmark.row, principal.team, history,
                                     {upload.files.check_only(), upload.received_time}, clock_()));
    }
    upload.reserved_bytes = ListMissingFiles(sql, upload, matched_indices, is_repeated, requested);
    RETURN_IF_ERROR(CheckStorageLimit(directory_, limits_, sql, upload, clock_()));
    store::SaveUpload(sql, upload, limits_.max_upload_count, clock_());
    return requested;
  });
}

absl::StatusOr<std::unique_ptr<UploadReceiver>> SubmissionHandler::OpenReceiver(
    const Principal& principal, const std::string& upload_id) {
  RETURN_IF_ERROR(RequireTeam(principal));
  return UploadReceiver::Open(directory_, clock_, principal.team.id, upload_id);
}

absl::StatusOr<AcceptedSubmission> SubmissionHandler::AcceptSubmission(const Principal& principal,
                                                                       const std::string& upload_id,
                                                                       const v1::Details& details,
                                                                       bool is_private) {
  RETURN_IF_ERROR(RequireTeam(principal));
  store::Upload upload;
  std::vector<store::Submission> initial_history;
  RETURN_IF_ERROR(directory_.database().Read([&](Sql& sql) {
    std::optional<store::Upload> found =
        store::FindUpload(sql, principal.team.id, SanitizeText(upload_id));
    if (!found) return absl::AbortedError("the upload is unknown or has expired; restart it");
    upload = *std::move(found);
    initial_history = store::ListSubmissionsByTeam(sql, upload.team_id);
    return absl::OkStatus();
  }));
  const bool check_only = upload.files.check_only();
  if (!check_only || !details.method().empty()) RETURN_IF_ERROR(CheckDetails(details));
  ASSIGN_OR_RETURN(const LoadedBenchmark matched_benchmark,
                   FindVisibleBenchmark(references_, directory_.database(), principal,
                                        upload.files.benchmark()));
  // On a benchmark without quotas, the same files with other labels are a separate submission, so
  // that a commit that changes no prediction still appears in the history.
  const bool has_no_quota = !check_only && GetDailyQuota(matched_benchmark.rules()) == 0 &&
                            GetTotalQuota(matched_benchmark.rules()) == 0;
  const Labels labels = has_no_quota ? details.labels() : Labels();
  const bool is_repeated =
      FindDuplicateSubmission(initial_history, upload.content_digest, labels) != nullptr;
  if (!is_repeated) {
    const auto stored =
        StoredJob::Open(directory_, matched_benchmark.reference, upload.team_id, upload.files);
    // Files that were scored and then garbage-collected are not requested again.
    if (const store::Submission* duplicate =
            FindDuplicateSubmission(initial_history, upload.content_digest);
        duplicate != nullptr && absl::IsAborted(stored.status()))
      return AcceptedSubmission{duplicate->id(), true};
    RETURN_IF_ERROR(stored.status());
    const absl::Status header_status = (*stored)->CheckHeaders();
    // After kAborted, the client restarts the upload and sends the damaged files.
    RETURN_IF_ERROR(absl::IsDataLoss(header_status) ? absl::AbortedError(header_status.message())
                                                    : header_status);
  }

  absl::StatusOr<AcceptedSubmission> accepted =
      directory_.database().Write([&](Sql& sql) -> absl::StatusOr<AcceptedSubmission> {
        ASSIGN_OR_RETURN(
            const LoadedBenchmark benchmark,
            FindVisibleBenchmark(references_, sql, principal, upload.files.benchmark()));
        const std::vector<store::Submission> history =
            store::ListSubmissionsByTeam(sql, upload.team_id);
        if (const store::Submission* duplicate =
                FindDuplicateSubmission(history, upload.content_digest, labels))
          return AcceptedSubmission{duplicate->id(), true};
        // Garbage collection retains the files only while the upload's row exists.
        if (is_repeated || !store::FindUpload(sql, upload.team_id, upload.id))
          return absl::AbortedError("the upload has expired; restart it");
        RETURN_IF_ERROR(CheckEligibility(principal.team, benchmark.row));
        RETURN_IF_ERROR(CheckOptions(benchmark, upload.files));
        // Changing the labels neither bypasses hiding nor reuses the original received_time.
        const store::Submission* first = FindDuplicateSubmission(history, upload.content_digest);
        if (first != nullptr && first->proto.hidden()) return AcceptedSubmission{first->id(), true};
        RETURN_IF_ERROR(CheckAdmission(
            limits_, benchmark.row, principal.team, history,
            {check_only, first != nullptr ? clock_() : upload.received_time}, clock_()));
        store::Submission submission{
            {}, upload.team_id, upload.benchmark_id, upload.content_digest, check_only};
        if (!check_only) *submission.proto.mutable_details() = details;
        submission.proto.set_private_(is_private);
        submission.proto.set_late(benchmark.rules().revealed() && !check_only);
        const int id = store::AddSubmission(sql, submission, upload.files, clock_());
        ReportIdenticalFiles(sql, id, principal.team, clock_());
        return AcceptedSubmission{id, false};
      });
  job_queued_.NotifyAll();
  return accepted;
}

absl::Status SubmissionHandler::RecordRefusal(const Principal& principal,
                                              const SubmissionAttempt& attempt,
                                              const absl::Status& error) {
  const std::optional<v1::Refusal::Cause> cause = GetRefusalCause(error);
  if (!cause || principal.team.id == 0) return absl::OkStatus();
  return directory_.database().Write([&](Sql& sql) {
    const std::optional<store::Upload> upload =
        store::FindUpload(sql, principal.team.id, SanitizeText(attempt.upload_id));
    store::AddRefusal(sql, principal.team.id,
                      upload ? upload->files.benchmark() : attempt.benchmark,
                      /*submission_id=*/0, *cause, std::string(error.message()), clock_());
    return absl::OkStatus();
  });
}

}  // namespace endoeval
