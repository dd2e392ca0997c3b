#include "server/queue/job_queue.h"

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "server/store/refusals.h"
#include "server/store/uploads.h"

namespace endoeval {
namespace {

// Also limits attempts that are not counted as failures, because a job may crash the machine.
constexpr int kMaxAttemptCount = 30;
// For this long after an upload's last byte, its job is reserved for the worker that has scored it.
constexpr absl::Duration kUploadAffinity = absl::Seconds(3);

// Returns the stored submission, or nullopt if `job` is not its current attempt.
std::optional<store::Submission> FindCurrentAttempt(Sql& sql, const Job& job) {
  std::optional<store::Submission> stored = store::FindSubmission(sql, job.submission.id());
  const bool is_current = stored && stored->state() == v1::Submission::RUNNING &&
                          stored->attempt_count == job.submission.attempt_count;
  return is_current ? stored : std::nullopt;
}

void SetState(store::Submission& submission, v1::Submission::State state) {
  submission.proto.set_state(state);
  submission.proto.set_frames_done(0);
  submission.proto.set_frames_total(0);
}

void SetProgress(store::Submission& submission, size_t done_count, size_t frame_count) {
  submission.proto.set_frames_done(static_cast<int>(done_count));
  submission.proto.set_frames_total(static_cast<int>(frame_count));
}

std::optional<store::Submission> FindNextSubmission(Sql& sql, absl::Time now,
                                                    const std::string& worker,
                                                    const JobFilter& filter) {
  for (const int id : store::ListQueuedIds(sql)) {
    std::optional<store::Submission> next = store::FindSubmission(sql, id);
    if (!next || (next->is_paused() && next->worker != worker && next->lease_expiry >= now))
      continue;
    if (next->attempt_count == 0 && !next->is_paused()) {
      const std::string upload_worker =
          store::FindUploadWorker(sql, next->team_id, next->content_digest, now - kUploadAffinity);
      if (!upload_worker.empty() && upload_worker != worker) continue;
    }
    if (!filter || filter(*next)) return next;
  }
  return std::nullopt;
}

}  // namespace

void FailSubmission(Sql& sql, store::Submission submission, const std::string& message) {
  SetState(submission, v1::Submission::FAILED);
  submission.proto.set_message(message);
  store::UpdateSubmission(sql, submission);
}

void RequeueJob(Sql& sql, store::Submission submission, FailureSource failure_source) {
  if (failure_source == FailureSource::kServerShutdown) --submission.failure_count;
  if (submission.failure_count < kMaxFailureCount && submission.attempt_count < kMaxAttemptCount) {
    SetState(submission, v1::Submission::QUEUED);
    store::UpdateSubmission(sql, submission);
  } else {
    // The cause is only logged, because it may contain server paths.
    FailSubmission(
        sql, submission,
        absl::StrCat("the server could not score this submission in ", submission.attempt_count,
                     " attempts; the quota was refunded. Please notify the organiser."));
  }
}

absl::StatusOr<std::optional<Job>> JobQueue::ClaimJob(const std::string& worker,
                                                      const JobFilter& filter) {
  return database_.Write([&](Sql& sql) -> absl::StatusOr<std::optional<Job>> {
    for (store::Submission& running : store::ListSubmissionsByState(sql, v1::Submission::RUNNING)) {
      if (running.lease_expiry < clock_()) RequeueJob(sql, std::move(running), FailureSource::kJob);
    }
    while (std::optional<store::Submission> submission =
               FindNextSubmission(sql, clock_(), worker, filter)) {
      const std::optional<store::Benchmark> benchmark =
          store::FindIntactBenchmark(sql, submission->benchmark_id);
      if (!benchmark) {
        FailSubmission(sql, *submission, "the stored rules of this benchmark are damaged");
        continue;
      }
      submission->proto.set_state(v1::Submission::RUNNING);
      ++submission->attempt_count;
      ++submission->failure_count;
      submission->worker = worker;
      submission->lease_expiry = clock_() + kLeaseDuration;
      store::UpdateSubmission(sql, *submission);
      store::MarkTeamServed(sql, submission->team_id);
      return Job{*submission, benchmark->reference_version,
                 store::FindSubmissionFiles(sql, submission->id()), benchmark->rules.feedback()};
    }
    return std::nullopt;
  });
}

absl::StatusOr<QueueState> JobQueue::SendHeartbeat(const Job& job, size_t done_count,
                                                   size_t frame_count, const JobFilter& filter) {
  return database_.Write([&](Sql& sql) -> absl::StatusOr<QueueState> {
    std::optional<store::Submission> submission = FindCurrentAttempt(sql, job);
    if (!submission) return QueueState::kJobLost;
    SetProgress(*submission, done_count, frame_count);
    store::UpdateSubmission(sql, *submission);
    store::RenewLeases(sql, submission->worker, clock_() + kLeaseDuration);
    return FindNextSubmission(sql, clock_(), submission->worker, filter)
               ? QueueState::kJobClaimable
               : QueueState::kNoJobClaimable;
  });
}

absl::Status JobQueue::PauseJob(const Job& job, size_t done_count, size_t frame_count,
                                bool keep_lease) {
  return database_.Write([&](Sql& sql) {
    std::optional<store::Submission> submission = FindCurrentAttempt(sql, job);
    if (!submission) return absl::OkStatus();
    submission->proto.set_state(v1::Submission::QUEUED);
    SetProgress(*submission, done_count, frame_count);
    --submission->attempt_count;
    --submission->failure_count;
    if (!keep_lease) submission->worker.clear();
    submission->lease_expiry = keep_lease ? clock_() + kLeaseDuration : absl::UnixEpoch();
    store::UpdateSubmission(sql, *submission);
    return absl::OkStatus();
  });
}

absl::Status JobQueue::FinishJob(const Job& job, const absl::StatusOr<Outcome>& outcome) {
  return database_.Write([&](Sql& sql) {
    std::optional<store::Submission> submission = FindCurrentAttempt(sql, job);
    if (!submission) return absl::OkStatus();
    if (IsInputError(outcome.status())) {
      SetState(*submission, v1::Submission::REFUSED);
      submission->proto.set_message(SanitizeText(outcome.status().message(), /*keep_lines=*/true));
      store::AddRefusal(sql, submission->team_id, submission->proto.benchmark(), submission->id(),
                        v1::Refusal::INPUT, submission->proto.message(), clock_());
    } else if (IsFileLoss(outcome.status())) {
      FailSubmission(
          sql, *submission,
          absl::StrCat(SanitizeText(outcome.status().message()), ". No quota was spent."));
      return absl::OkStatus();
    } else if (!outcome.ok()) {
      RequeueJob(sql, *submission, FailureSource::kJob);
      return absl::OkStatus();
    } else if (submission->check_only) {
      // The scores of a check are never stored, so they cannot be disclosed.
      SetState(*submission, v1::Submission::CHECKED);
      submission->proto.set_message(absl::StrJoin(outcome->result().warnings(), "\n"));
    } else {
      SetState(*submission, v1::Submission::SCORED);
      store::AddResult(sql, submission->id(), job.reference_version.id, *outcome);
      store::IncrementRevision(sql, submission->benchmark_id);
    }
    store::UpdateSubmission(sql, *submission);
    return absl::OkStatus();
  });
}

absl::Status JobQueue::ReleaseJobs(const std::string& worker, FailureSource failure_source) {
  return database_.Write([&](Sql& sql) {
    for (store::Submission& running : store::ListSubmissionsByState(sql, v1::Submission::RUNNING)) {
      if (worker.empty() || running.worker == worker)
        RequeueJob(sql, std::move(running), failure_source);
    }
    for (store::Submission& queued : store::ListSubmissionsByState(sql, v1::Submission::QUEUED)) {
      if (!queued.is_paused() || (!worker.empty() && queued.worker != worker)) continue;
      SetState(queued, v1::Submission::QUEUED);  // Its checkpoint was in the worker's memory.
      store::UpdateSubmission(sql, queued);
    }
    return absl::OkStatus();
  });
}

}  // namespace endoeval
