#include "server/admin/rescore.h"

#include <unistd.h>

#include <set>

#include "absl/algorithm/container.h"
#include "base/text.h"
#include "server/admin/exposure.h"
#include "server/admin/import.h"
#include "server/admin/reference_change.h"
#include "server/admin/rules.h"
#include "server/common/access.h"
#include "server/common/admission.h"
#include "server/common/audit.h"
#include "server/common/data_loss.h"
#include "server/queue/job_queue.h"
#include "server/queue/stored_job.h"
#include "server/store/refusals.h"

namespace endoeval {
namespace {

// True if `dropped` was dropped by a rescore, and its team has resubmitted the same files.
bool WasResubmitted(const store::Submission& dropped,
                    const std::vector<store::Submission>& submissions) {
  return !dropped.is_charged() && absl::c_any_of(submissions, [&](const store::Submission& other) {
    return other.team_id == dropped.team_id && other.content_digest == dropped.content_digest &&
           other.is_charged() && other.id() > dropped.id();
  });
}

// The benchmark before the rescore. Its prepared file may be damaged, and is not read.
struct PreviousState {
  store::Benchmark benchmark;
  ReferenceIndex index;
};

absl::StatusOr<PreviousState> LoadPreviousState(const DataDirectory& directory,
                                                ReferenceLoader& references, Sql& sql,
                                                const std::string& name) {
  ASSIGN_OR_RETURN(store::Benchmark benchmark,
                   FindVisibleBenchmarkRow(sql, Principal::MakeOrganiser(), name));
  if (std::optional<ReferenceIndex> index =
          store::FindReferenceIndex(sql, benchmark.reference_version.id))
    return PreviousState{std::move(benchmark), *std::move(index)};
  const auto reference = references.LoadReference(benchmark.reference_version);
  if (reference.ok()) return PreviousState{std::move(benchmark), (*reference)->index()};
  return MakeDataLossError("the settings of ", name, " are lost with its reference; restore ",
                           directory.GetReferencePath(benchmark.reference_version.file).string(),
                           " from a backup");
}

// The state of one rescore.
class RescoreOperation {
 public:
  RescoreOperation(DataDirectory& directory, WallClock clock, const PreviousState& previous,
                   store::ReferenceVersion version, std::shared_ptr<Reference> reference,
                   const RescoreOptions& options)
      : directory_(directory),
        clock_(std::move(clock)),
        previous_(previous),
        version_(std::move(version)),
        reference_(std::move(reference)),
        options_(options) {}

  // Repeats until workers have scored no further submission against the previous version.
  absl::StatusOr<RescoreSummary> ScoreAndCommit(Backend& backend) {
    while (true) {
      ASSIGN_OR_RETURN(
          const std::vector<store::Submission> unscored,
          directory_.database().Write([&](Sql& sql) { return CommitOrListUnscored(sql); }));
      if (unscored.empty()) {
        for (const auto& [id, reason] : incompatible_)
          options_.report_progress(absl::StrCat("dropped submission ", id, ": ", reason));
        return RescoreSummary{static_cast<int>(scored_ids_.size()), notice_};
      }
      for (const store::Submission& submission : unscored) {
        options_.report_progress(
            absl::StrCat("scoring submission ", submission.id(), " of ", submission.proto.team()));
        RETURN_IF_ERROR(ScoreSubmission(submission, backend));
      }
      if (options_.drop_incompatible || incompatible_.empty()) continue;
      std::vector<std::string> problems;
      problems.reserve(incompatible_.size());
      for (const auto& [id, reason] : incompatible_)
        problems.push_back(absl::StrCat("submission ", id, ": ", reason));
      return MakeInputError(
          "nothing was changed, because not every submission can be rescored; --drop-unfit removes "
          "the following from the leaderboard.\n",
          CombineErrors(problems).message());
    }
  }

 private:
  absl::Status ScoreSubmission(const store::Submission& submission, Backend& backend) {
    ASSIGN_OR_RETURN(const std::optional<v1::FileList> files,
                     directory_.database().Fetch([&](Sql& sql) {
                       return store::FindSubmissionFiles(sql, submission.id());
                     }));
    const absl::StatusOr<Outcome> outcome =
        files ? ScoreStoredFiles(directory_, reference_, submission.team_id, *files, backend)
              : MakeDamagedListError();
    attempted_ids_.insert(submission.id());
    if (outcome.status() == MakeDamagedReferenceError()) return outcome.status();
    if (IsInputError(outcome.status()) || IsFileLoss(outcome.status())) {
      // A previous rescore has already dropped it.
      if (submission.state() != v1::Submission::SCORED) return absl::OkStatus();
      incompatible_[submission.id()] =
          SanitizeText(outcome.status().message(), /*keep_lines=*/true);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(outcome.status());
    scored_ids_.insert(submission.id());
    return directory_.database().Write([&](Sql& sql) {
      store::AddResult(sql, submission.id(), version_.id, *outcome);
      return absl::OkStatus();
    });
  }

  // Returns the scored submissions that have no new result. If there are none, makes the new
  // reference version current.
  absl::StatusOr<std::vector<store::Submission>> CommitOrListUnscored(Sql& sql) {
    ASSIGN_OR_RETURN(
        store::Benchmark benchmark,
        FindVisibleBenchmarkRow(sql, Principal::MakeOrganiser(), previous_.benchmark.name));
    if (benchmark.reference_version.id != previous_.benchmark.reference_version.id)
      return MakeInputError(benchmark.name, " was replaced during the rescore; run it again");
    std::vector<store::Submission> submissions =
                                       store::ListSubmissionsByBenchmark(sql, benchmark.id),
                                   unscored;
    std::ranges::copy_if(
        submissions, std::back_inserter(unscored), [&](const store::Submission& submission) {
          return !attempted_ids_.contains(submission.id()) && store::WasScored(sql, submission) &&
                 !WasResubmitted(submission, submissions);
        });
    if (!unscored.empty()) return unscored;

    RETURN_IF_ERROR(CheckRules(benchmark.rules, reference_->index()));
    const std::string change =
        DescribeReferenceChange(previous_.index, reference_->index(),
                                /*include_digests=*/!WithholdsScores(benchmark.rules));
    int changed_count = 0;
    for (store::Submission& submission : submissions) {
      if (submission.state() == v1::Submission::RUNNING)
        RequeueJob(sql, submission, FailureSource::kServerShutdown);
      if (incompatible_.contains(submission.id())) {
        submission.proto.set_state(v1::Submission::REFUSED);
        submission.proto.set_message(
            "the submission could not be scored against the corrected reference: " +
            incompatible_[submission.id()]);
        store::AddRefusal(sql, submission.team_id, benchmark.name, submission.id(),
                          v1::Refusal::INPUT, submission.proto.message(), clock_());
      } else if (scored_ids_.contains(submission.id()) &&
                 !WasResubmitted(submission, submissions)) {
        const std::string before =
            FormatScore(sql, benchmark, submission, benchmark.reference_version.id);
        submission.proto.set_state(v1::Submission::SCORED);
        const std::string after = FormatScore(sql, benchmark, submission, version_.id);
        changed_count += static_cast<int>(before != after);
        submission.proto.set_message(
            absl::StrCat("rescored at ", FormatExactTime(clock_()), " with ", change,
                         before == after ? ""
                                         : absl::StrCat("; ", benchmark.rules.rank_by(), " was ",
                                                        before, " and is ", after)));
        DeleteDamagedResults(sql, submission.id());
      } else {
        continue;
      }
      store::UpdateSubmission(sql, submission);
    }
    notice_ = absl::StrCat("Rescored with ", change, ".");
    v1::Benchmark::Notice& notice = *benchmark.rules.add_notices();
    notice.mutable_time()->set_seconds(absl::ToUnixSeconds(clock_()));
    notice.set_text(notice_);
    store::DeleteReferenceIndex(sql, benchmark.reference_version.id);
    store::SaveReferenceIndex(sql, version_.id, reference_->index());
    benchmark.reference_version = version_;
    store::UpdateBenchmark(sql, benchmark);
    RecordAuditEvent(
        sql, clock_(),
        absl::StrCat(
            "rescored ", benchmark.name, " from ", reference_->index().source().path(), " with ",
            DescribeReferenceChange(previous_.index, reference_->index(), /*include_digests=*/true),
            ", changing ", FormatCount(changed_count, "published score"), " and dropping ",
            FormatCount(std::ssize(incompatible_), "submission")));
    return unscored;
  }

  // Formats the ranking metric under `version_id`, redacted for the submission's team.
  std::string FormatScore(Sql& sql, const store::Benchmark& benchmark,
                          const store::Submission& submission, int64_t version_id) const {
    const LoadedBenchmark loaded{benchmark, reference_};
    const Scope scope{benchmark.rules.revealed(), ""};
    if (WithholdsScores(loaded, scope)) return "";
    const std::optional<Outcome> outcome =
        store::FindResult(sql, submission.id(), version_id, /*include_frames=*/false);
    if (!outcome || submission.state() != v1::Submission::SCORED) return "absent";
    const absl::StatusOr<v1::Result> scoped_result = ComputeResultInScope(loaded, *outcome, scope);
    const v1::Result redacted =
        scoped_result.ok() ? RedactResult(loaded, *outcome, *scoped_result, /*is_owner=*/true)
                           : v1::Result();
    const auto score = redacted.metrics().find(benchmark.rules.rank_by());
    return score == redacted.metrics().end() ? "absent" : absl::StrCat(score->second);
  }

  // A damaged result that has been superseded would still make `verify` and `backup` fail.
  static void DeleteDamagedResults(Sql& sql, int submission_id) {
    for (const int64_t version_id : store::ListScoredVersions(sql, submission_id)) {
      if (!store::IsResultIntact(sql, submission_id, version_id))
        store::DeleteResult(sql, submission_id, version_id);
    }
  }

  DataDirectory& directory_;
  WallClock clock_;
  const PreviousState& previous_;
  store::ReferenceVersion version_;
  std::shared_ptr<Reference> reference_;
  const RescoreOptions& options_;
  std::set<int> attempted_ids_, scored_ids_;
  std::map<int, std::string> incompatible_;  // Error messages by submission id.
  std::string notice_;
};

// Sequences may be excluded deliberately with --select, except on a held-out benchmark: there, the
// difference between the two leaderboards would disclose their scores.
absl::Status CheckNoMissingSequences(const PreviousState& previous, const ReferenceIndex& index) {
  const std::vector<std::string> missing = ListMissingSequences(previous.index, index);
  const bool is_selected =
      !std::ranges::equal(previous.index.source().select(), index.source().select());
  if (missing.empty() || (is_selected && !IsHeldOut(previous.benchmark.rules)))
    return absl::OkStatus();
  return RejectExposures(
      {absl::StrCat("drop ", JoinTruncated(missing), ", which ", index.source().path(),
                    " does not contain, from every score")});
}

absl::Status CheckNewExposures(ReferenceLoader& references, Sql& sql,
                               const store::Benchmark& benchmark, Reference& reference) {
  Exposures accepted;
  if (const auto before = references.LoadReference(benchmark.reference_version); before.ok())
    accepted = FindExposures(sql, benchmark.name, benchmark.rules, **before).value_or(Exposures());
  ASSIGN_OR_RETURN(Exposures exposures,
                   FindExposures(sql, benchmark.name, benchmark.rules, reference));
  return RejectExposures(std::move(exposures), accepted);
}

}  // namespace

absl::Status DeleteUnfinishedVersions(DataDirectory& directory) {
  std::vector<store::ReferenceVersion> versions;
  RETURN_IF_ERROR(directory.database().Write([&](Sql& sql) {
    versions = store::ListUnfinishedVersions(sql);
    for (const store::ReferenceVersion& version : versions)
      store::DeleteReferenceVersion(sql, version.id);
    return absl::OkStatus();
  }));
  for (const store::ReferenceVersion& version : versions)
    unlink(directory.GetReferencePath(version.file).c_str());
  return absl::OkStatus();
}

absl::StatusOr<RescoreSummary> BenchmarkRescorer::RescoreBenchmark(
    const std::string& name, const ReferenceOpener& open_reference, Backend& backend,
    const RescoreOptions& options) {
  ASSIGN_OR_RETURN(const File lock, directory_.Lock(DataDirectory::kRescoreLock));
  RETURN_IF_ERROR(DeleteUnfinishedVersions(directory_));
  ASSIGN_OR_RETURN(const PreviousState previous, directory_.database().Read([&](Sql& sql) {
    return LoadPreviousState(directory_, references_, sql, name);
  }));
  ASSIGN_OR_RETURN(const std::unique_ptr<Reference> source, open_reference(previous.index));
  if (!options.force) RETURN_IF_ERROR(CheckNoMissingSequences(previous, source->index()));
  store::ReferenceVersion version;
  std::shared_ptr<Reference> reference;
  RETURN_IF_ERROR(PrepareReferenceVersion(
      directory_, *source, nullptr,
      [&](const std::string& file, const std::shared_ptr<Reference>& prepared) {
        reference = prepared;
        return directory_.database().Write([&](Sql& sql) -> absl::Status {
          RETURN_IF_ERROR(CheckRules(previous.benchmark.rules, prepared->index()));
          if (!options.force && prepared->index().digest() != previous.index.digest())
            RETURN_IF_ERROR(CheckNewExposures(references_, sql, previous.benchmark, *prepared));
          version = store::AddReferenceVersion(sql, name, file, clock_());
          return absl::OkStatus();
        });
      }));
  absl::StatusOr<RescoreSummary> summary =
      RescoreOperation(directory_, clock_, previous, version, reference, options)
          .ScoreAndCommit(backend);
  // If the deletion fails, CollectGarbage() retries it.
  if (!summary.ok()) DeleteUnfinishedVersions(directory_).IgnoreError();
  return summary;
}

}  // namespace endoeval
