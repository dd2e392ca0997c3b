// The steps of a submission: match the file names, begin the upload, receive it and accept it.
#pragma once

#include "endoeval/v1/upload.pb.h"
#include "server/common/access.h"
#include "server/common/event_count.h"
#include "server/submission/upload_receiver.h"

namespace endoeval {

struct AcceptedSubmission {
  int id = 0;
  bool is_repeated = false;  // If true, `id` is an earlier submission of the same files.
};

// What a failed step had named. Either field may be empty.
struct SubmissionAttempt {
  std::string benchmark = {}, upload_id = {};
};

// Thread-safe.
class SubmissionHandler {
 public:
  // The arguments that are passed by reference must outlive the handler.
  SubmissionHandler(DataDirectory& directory, ReferenceLoader& references, const TeamLimits& limits,
                    WallClock clock, EventCount& job_queued)
      : directory_(directory),
        references_(references),
        limits_(limits),
        clock_(std::move(clock)),
        job_queued_(job_queued) {}

  // Returns the files of `list` that would be scored. Stores nothing.
  absl::StatusOr<v1::WantedFiles> MatchFiles(const Principal& principal, const v1::FileList& list);

  // Records the time of receipt, reserves disk space and returns the missing files. Repeating the
  // call with the same `list` resumes the same upload. Charges no quota.
  absl::StatusOr<v1::WantedFiles> BeginUpload(const Principal& principal, v1::FileList list);

  // Returns the receiver for one stream of the upload.
  absl::StatusOr<std::unique_ptr<UploadReceiver>> OpenReceiver(const Principal& principal,
                                                               const std::string& upload_id);

  // Validates the file headers, then charges the quota and queues the job in one transaction.
  absl::StatusOr<AcceptedSubmission> AcceptSubmission(const Principal& principal,
                                                      const std::string& upload_id,
                                                      const v1::Details& details, bool is_private);

  // Stores the `error` of any step for the team and the organiser, if GetRefusalCause() accepts it.
  absl::Status RecordRefusal(const Principal& principal, const SubmissionAttempt& attempt,
                             const absl::Status& error);

 private:
  DataDirectory& directory_;
  ReferenceLoader& references_;
  const TeamLimits& limits_;
  WallClock clock_;
  EventCount& job_queued_;
};

}  // namespace endoeval
