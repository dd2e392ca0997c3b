// Claims submissions from the queue and scores them. While another job is queued, a job is paused
// between two frames after one time slice, so that a long job cannot block a short one. While no
// job is queued, the worker scores the files of uploads in progress.
#pragma once

#include <map>
#include <stop_token>

#include "kernels/backend.h"
#include "server/common/event_count.h"
#include "server/common/reference_loader.h"
#include "server/queue/job_queue.h"
#include "server/queue/upload_watcher.h"

namespace endoeval {

// Not thread-safe, except for RequestDrain().
class Worker {
 public:
  struct Options {
    std::string name;  // Identifies the worker's leases.
    // If no frame completes for this long, a decoder is assumed to hang, and the process exits.
    absl::Duration stall_timeout;
    // A smaller upload is scored only after its submission, because it ends too soon.
    uint64_t min_upload_bytes = uint64_t{8} << 20;
  };

  // The arguments that are passed by reference must outlive the worker.
  Worker(JobQueue queue, QueueEvents& events, DataDirectory& directory, ReferenceLoader& references,
         Backend& backend, Options options)
      : queue_(std::move(queue)),
        events_(events),
        directory_(directory),
        references_(references),
        backend_(backend),
        options_(std::move(options)),
        uploads_(directory, references, queue_.clock(), options_.name, options_.min_upload_bytes) {}

  // Runs one job until it finishes or is paused. Returns false if the queue is empty. After an
  // error the job is requeued, and the process should exit, because GPU errors can be sticky.
  absl::StatusOr<bool> RunNextJob();

  // Scores the new files of one upload, for at most one time slice, and only until job_queued is
  // notified after `epoch`. Returns false if there are none. Errors are as for RunNextJob().
  absl::StatusOr<bool> ScoreUploadedFiles(uint64_t epoch);

  // Runs jobs, and waits for new ones, until RequestDrain() or an error.
  absl::Status RunJobs();
  // Makes RunJobs() return after the running job.
  void RequestDrain() { drain_source_.request_stop(); }

 private:
  bool HasCheckpointCapacity(int64_t team_id) const;
  JobFilter MakeJobFilter() const;
  absl::Status DropStaleCheckpoints();
  // Scores until `should_pause` returns true or the time limit is exceeded. A second thread calls
  // it at each `interval`, with the number of completed frames.
  absl::Status ScoreSlice(Checkpoint& checkpoint, Backend& backend, absl::Duration interval,
                          absl::FunctionRef<bool(size_t done_count)> should_pause) const;
  absl::Status ScoreJobSlice(const Job& job, Checkpoint& checkpoint, Backend& backend);
  // Returns nullopt if the job was paused.
  absl::StatusOr<std::optional<Outcome>> ScoreJob(const Job& job, Checkpoint& checkpoint);

  JobQueue queue_;
  QueueEvents& events_;
  DataDirectory& directory_;
  ReferenceLoader& references_;
  Backend& backend_;
  Options options_;
  UploadWatcher uploads_;
  std::stop_source drain_source_;
  std::map<int, Checkpoint> checkpoints_;  // Of paused jobs, keyed by submission id.
};

}  // namespace endoeval
