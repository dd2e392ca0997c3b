// The job queue, which is stored in the submissions table.
#pragma once

#include "server/common/clock.h"
#include "server/store/benchmarks.h"
#include "server/store/database.h"
#include "server/store/submissions.h"

namespace endoeval {

// A submission fails after this many failed attempts. The last attempt runs on the CPU.
inline constexpr int kMaxFailureCount = 3;

// A worker that sends no heartbeat for this long loses its job.
inline constexpr absl::Duration kLeaseDuration = absl::Seconds(30);

struct Job {
  store::Submission submission;  // Snapshot taken by ClaimJob().
  store::ReferenceVersion reference_version;
  std::optional<v1::FileList> files;  // Unset if the stored list is damaged.
  v1::Feedback feedback = v1::FEEDBACK_SUMMARY;
};

// Returns true if the worker can claim the queued submission.
using JobFilter = std::function<bool(const store::Submission&)>;

// True if the job's stored data is damaged or missing, so that a retry cannot succeed.
inline bool IsFileLoss(const absl::Status& status) {
  return absl::IsDataLoss(status) || absl::IsAborted(status);
}

enum class QueueState { kNoJobClaimable, kJobClaimable, kJobLost };
enum class FailureSource { kJob, kServerShutdown };

// Each method is one transaction. Thread-safe. Copies refer to the same queue.
class JobQueue {
 public:
  // `database` must outlive the queue.
  JobQueue(Database& database, WallClock clock) : database_(database), clock_(std::move(clock)) {}

  const WallClock& clock() const { return clock_; }

  // Claims the next submission, if any. The attempt is counted here, in case the worker crashes.
  absl::StatusOr<std::optional<Job>> ClaimJob(const std::string& worker,
                                              const JobFilter& filter = nullptr);

  // Renews the worker's leases and stores the progress. Returns kJobLost if `job` was cancelled or
  // requeued, and kJobClaimable if ClaimJob() with `filter` would return another job.
  absl::StatusOr<QueueState> SendHeartbeat(const Job& job, size_t done_count, size_t frame_count,
                                           const JobFilter& filter = nullptr);

  // Requeues `job` without counting the attempt. If `keep_lease` is set, no other worker claims it
  // until the lease expires.
  absl::Status PauseJob(const Job& job, size_t done_count, size_t frame_count, bool keep_lease);

  // Stores `outcome`, unless a later attempt has superseded `job`. The submission becomes SCORED or
  // CHECKED on success, REFUSED on an input error and FAILED on IsFileLoss(). Any other error
  // requeues it, up to kMaxFailureCount.
  absl::Status FinishJob(const Job& job, const absl::StatusOr<Outcome>& outcome);

  // Requeues the jobs of the terminated `worker`, or of all workers if `worker` is empty.
  absl::Status ReleaseJobs(const std::string& worker, FailureSource failure_source);

 private:
  Database& database_;
  WallClock clock_;
};

// Sets the state of `submission` to FAILED, which refunds its quota.
// REQUIRES: `sql` is in a write transaction.
void FailSubmission(Sql& sql, store::Submission submission, const std::string& message);

// Requeues the running `submission`, or fails it if it has no attempts left.
// REQUIRES: `sql` is in a write transaction.
void RequeueJob(Sql& sql, store::Submission submission, FailureSource failure_source);

}  // namespace endoeval
