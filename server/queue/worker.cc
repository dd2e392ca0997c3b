#include "server/queue/worker.h"

#include <malloc.h>

#include <ranges>
#include <set>
#include <thread>

#include "absl/time/clock.h"
#include "base/text.h"
#include "kernels/cpu/backend.h"
#include "server/common/data_loss.h"
#include "server/common/log.h"

namespace endoeval {
namespace {

constexpr absl::Duration kHeartbeatInterval = absl::Milliseconds(400);
constexpr absl::Duration kTimeSlice = absl::Seconds(1);
constexpr size_t kMaxCheckpoints = 32;
constexpr int kMaxCheckpointsPerTeam = 4;
// Polls for jobs that cause no notification: expired leases, and requeues by `rescore`.
constexpr absl::Duration kPollInterval = absl::Seconds(2);
constexpr absl::Duration kUploadPollInterval = absl::Milliseconds(50);
// How soon the scoring of an upload yields to a queued job.
constexpr absl::Duration kPreemptionInterval = absl::Milliseconds(10);

// Retries `operation` while the database is unavailable, until a stop is requested.
template <class Operation>
auto RetryWhileUnavailable(const std::stop_token& stop_token, Operation operation) {
  while (true) {
    auto result = operation();
    if (!absl::IsUnavailable(GetStatus(result)) || stop_token.stop_requested()) return result;
    absl::SleepFor(absl::Milliseconds(250));
  }
}

void EvictPacksFromPageCache(DataDirectory& directory, int64_t team_id, const v1::FileList& files) {
  const auto packs = directory.database().Fetch([&](Sql& sql) {
    std::set<std::string> names;
    for (const v1::FileList::File& listed : files.files()) {
      if (const auto file = store::FindFile(sql, team_id, listed)) names.insert(file->pack);
    }
    return names;
  });
  for (const std::string& pack : packs.value_or(std::set<std::string>())) {
    if (const absl::StatusOr<File> file = File::Open(directory.GetPackPath(pack)); file.ok())
      file->DropFromCache();
  }
}

}  // namespace

bool Worker::HasCheckpointCapacity(int64_t team_id) const {
  return checkpoints_.size() < kMaxCheckpoints &&
         std::ranges::count(checkpoints_ | std::views::values, team_id, &Checkpoint::team_id) <
             kMaxCheckpointsPerTeam;
}

// A job gets its first time slice even without checkpoint capacity, because it may be short.
JobFilter Worker::MakeJobFilter() const {
  return [this](const store::Submission& submission) {
    return checkpoints_.contains(submission.id()) || !submission.is_paused() ||
           HasCheckpointCapacity(submission.team_id);
  };
}

absl::Status Worker::DropStaleCheckpoints() {
  if (checkpoints_.empty()) return absl::OkStatus();
  return directory_.database().Read([&](Sql& sql) {
    std::erase_if(checkpoints_, [&](const auto& entry) {
      const std::optional<store::Submission> submission = store::FindSubmission(sql, entry.first);
      return !submission || !submission->is_paused() || submission->worker != options_.name;
    });
    return absl::OkStatus();
  });
}

absl::Status Worker::ScoreSlice(Checkpoint& checkpoint, Backend& backend, absl::Duration interval,
                                absl::FunctionRef<bool(size_t)> should_pause) const {
  StoredJob& stored_job = *checkpoint.stored_job;
  const absl::Time start_time = absl::Now();
  const absl::Duration time_limit = options_.stall_timeout + stored_job.ComputeTimeLimit();
  const absl::Time deadline = start_time + time_limit - checkpoint.elapsed;
  std::atomic<size_t> done_count = stored_job.scorer().done_count();
  std::atomic<int64_t> progress_nanos = absl::ToUnixNanos(start_time);
  std::stop_source pause_source;
  const std::jthread watchdog([&](const std::stop_token& stop_token) {
    while (!WaitForStop(stop_token, interval)) {
      if (absl::Now() - absl::FromUnixNanos(progress_nanos) > options_.stall_timeout) {
        LogError("worker_stalled", {{"submission", checkpoint.submission_id}});
        std::_Exit(kExitInternalError);
      }
      if (should_pause(done_count) || absl::Now() > deadline) pause_source.request_stop();
    }
  });
  const auto record_progress = [&](size_t count, size_t /*total*/) {
    done_count = count;
    progress_nanos = absl::GetCurrentTimeNanos();
  };
  RETURN_IF_ERROR(stored_job.ScoreFrames(backend, record_progress, pause_source.get_token()));
  checkpoint.elapsed += absl::Now() - start_time;
  checkpoint.is_paused = pause_source.stop_requested();
  if (checkpoint.elapsed <= time_limit || done_count == stored_job.scorer().frame_count())
    return absl::OkStatus();
  return MakeInputError("scoring exceeded the limit of ", absl::ToInt64Seconds(time_limit),
                        " seconds for files of this size");
}

absl::Status Worker::ScoreJobSlice(const Job& job, Checkpoint& checkpoint, Backend& backend) {
  const absl::Time end_time = absl::Now() + kTimeSlice;
  const size_t frame_count = checkpoint.stored_job->scorer().frame_count();
  return ScoreSlice(checkpoint, backend, kHeartbeatInterval, [&](size_t done_count) {
    // A failed heartbeat is ignored, because the next one may succeed.
    const QueueState state = queue_.SendHeartbeat(job, done_count, frame_count, MakeJobFilter())
                                 .value_or(QueueState::kNoJobClaimable);
    events_.submission_updated.NotifyAll();
    return state == QueueState::kJobLost ||
           (state == QueueState::kJobClaimable && absl::Now() > end_time &&
            !drain_source_.stop_requested());
  });
}

absl::StatusOr<bool> Worker::ScoreUploadedFiles(uint64_t epoch) {
  Checkpoint* const checkpoint = uploads_.PollUploads();
  if (checkpoint == nullptr) return false;
  const absl::Time end_time = absl::Now() + kTimeSlice;
  absl::Status status = ScoreSlice(*checkpoint, backend_, kPreemptionInterval, [&](size_t) {
    return events_.job_queued.epoch() != epoch || absl::Now() > end_time ||
           drain_source_.stop_requested();
  });
  if (status.ok()) return true;
  // If the upload is submitted, its job starts from the first frame and reports the error.
  checkpoint->stored_job.reset();
  if (IsInputError(status) || IsFileLoss(status) || absl::IsUnavailable(status)) return true;
  return status;
}

absl::StatusOr<std::optional<Outcome>> Worker::ScoreJob(const Job& job, Checkpoint& checkpoint) {
  if (!job.files) return MakeDamagedListError();
  if (!checkpoint.stored_job || checkpoint.version_id != job.reference_version.id) {
    checkpoint = {job.submission.team_id, job.reference_version.id};
    ASSIGN_OR_RETURN(std::shared_ptr<Reference> reference,
                     references_.LoadReference(job.reference_version));
    ASSIGN_OR_RETURN(checkpoint.stored_job, StoredJob::Create(directory_, std::move(reference),
                                                              job.submission.team_id, *job.files));
  }
  checkpoint.submission_id = job.submission.id();
  RETURN_IF_ERROR(checkpoint.stored_job->FindFiles(/*require_all=*/true));
  const bool is_last_attempt = job.submission.failure_count >= kMaxFailureCount;
  const std::unique_ptr<Backend> cpu = is_last_attempt ? cpu::CreateBackend() : nullptr;
  Backend& backend = is_last_attempt ? *cpu : backend_;
  if (absl::Status status = ScoreJobSlice(job, checkpoint, backend); !status.ok()) {
    checkpoint.stored_job.reset();  // A job cannot resume after an error.
    return status;
  }
  FileScorer& scorer = checkpoint.stored_job->scorer();
  if (scorer.done_count() < scorer.frame_count()) return std::nullopt;
  if (const std::vector<std::string> blank_sequences = scorer.ListBlankSequences();
      job.feedback == v1::FEEDBACK_SUMMARY && !blank_sequences.empty()) {
    return MakeInputError("at least 90% of the frames of ", JoinTruncated(blank_sequences),
                          " have no matches that give a rotation. ",
                          job.submission.proto.benchmark(),
                          " refuses such submissions, because they could probe its held-out "
                          "reference one sequence at a time");
  }
  return scorer.Finish();
}

absl::StatusOr<bool> Worker::RunNextJob() {
  const std::stop_token drain_token = drain_source_.get_token();
  RETURN_IF_ERROR(RetryWhileUnavailable(drain_token, [&] { return DropStaleCheckpoints(); }));
  ASSIGN_OR_RETURN(const std::optional<Job> claimed, RetryWhileUnavailable(drain_token, [&] {
                     return queue_.ClaimJob(options_.name, MakeJobFilter());
                   }));
  if (!claimed) return false;
  const Job& job = *claimed;
  Checkpoint checkpoint;
  if (auto paused = checkpoints_.extract(job.submission.id())) {
    checkpoint = std::move(paused.mapped());
  } else if (job.files) {
    checkpoint = uploads_.TakeCheckpoint(job.submission.team_id, *job.files);
  }
  const size_t resumed_count =
      checkpoint.stored_job ? checkpoint.stored_job->scorer().done_count() : 0;
  const absl::Time start_time = absl::Now() - checkpoint.elapsed;
  absl::StatusOr<std::optional<Outcome>> scored =
      RetryWhileUnavailable(drain_token, [&] { return ScoreJob(job, checkpoint); });
  if (scored.ok() && !*scored) {
    const FileScorer& scorer = checkpoint.stored_job->scorer();
    const bool has_capacity = HasCheckpointCapacity(job.submission.team_id);
    RETURN_IF_ERROR(RetryWhileUnavailable(drain_token, [&] {
      return queue_.PauseJob(job, scorer.done_count(), scorer.frame_count(), has_capacity);
    }));
    if (has_capacity) checkpoints_[job.submission.id()] = std::move(checkpoint);
    return true;
  }
  const absl::StatusOr<Outcome> outcome =
      scored.ok() ? absl::StatusOr<Outcome>(**std::move(scored)) : scored.status();
  RETURN_IF_ERROR(
      RetryWhileUnavailable(drain_token, [&] { return queue_.FinishJob(job, outcome); }));
  events_.submission_updated.NotifyAll();
  LogInfo("attempt_ended",
          {{"submission", job.submission.id()},
           {"team", job.submission.proto.team()},
           {"attempt", job.submission.attempt_count},
           {"resumed_frames", static_cast<int64_t>(resumed_count)},
           {"milliseconds", absl::ToInt64Milliseconds(absl::Now() - start_time)},
           {"outcome", outcome.ok() ? "scored" : std::string(outcome.status().message())}});
  // Scored files would displace the references from the page cache. Checked files stay, because
  // they are likely to be submitted next.
  if (outcome.ok() && job.files && !job.submission.check_only)
    EvictPacksFromPageCache(directory_, job.submission.team_id, *job.files);
  if (outcome.ok() || IsInputError(outcome.status()) || IsFileLoss(outcome.status())) return true;
  return outcome.status();
}

absl::Status Worker::RunJobs() {
  while (true) {
    const uint64_t epoch = events_.job_queued.epoch();
    if (drain_source_.stop_requested()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool has_run_job, RunNextJob());
    if (has_run_job) continue;
    ASSIGN_OR_RETURN(const bool has_scored_files, ScoreUploadedFiles(epoch));
    if (has_scored_files) continue;
    const bool is_receiving = uploads_.is_receiving();
    events_.job_queued.Wait(epoch, is_receiving ? kUploadPollInterval : kPollInterval,
                            drain_source_.get_token());
    // When idle, releases the heap memory that a large job freed.
    if (!is_receiving && events_.job_queued.epoch() == epoch) malloc_trim(0);
  }
}

}  // namespace endoeval
