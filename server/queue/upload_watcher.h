// Follows the uploads whose files a worker scores before they are submitted.
#pragma once

#include <list>

#include "server/common/clock.h"
#include "server/common/reference_loader.h"
#include "server/queue/stored_job.h"
#include "server/store/uploads.h"

namespace endoeval {

// The progress of a job. It exists only in a worker's memory; without it, the job starts from its
// first frame.
struct Checkpoint {
  int64_t team_id = 0, version_id = 0;
  std::unique_ptr<StoredJob> stored_job;
  absl::Duration elapsed;
  int submission_id = 0;   // 0 during the upload.
  bool is_paused = false;  // The last time slice may have left files unscored.
};

// An upload is claimed only once, so one that crashes a worker is not retried before its
// submission. Scores leave this class only through TakeCheckpoint(). Not thread-safe.
class UploadWatcher {
 public:
  // `directory` and `references` must outlive the watcher.
  UploadWatcher(DataDirectory& directory, ReferenceLoader& references, WallClock clock,
                std::string worker, uint64_t min_upload_bytes)
      : directory_(directory),
        references_(references),
        clock_(std::move(clock)),
        worker_(std::move(worker)),
        min_upload_bytes_(min_upload_bytes) {}

  // Claims at most one new upload, and returns the checkpoint of an upload that has files to score,
  // or null. The uploads take turns. The pointer is valid until the next call of any method. After
  // an error an upload is ignored, because its job does not depend on the checkpoint.
  Checkpoint* PollUploads();

  // True if the last poll found a claimed upload that is making progress.
  bool is_receiving() const { return is_receiving_; }

  // Removes the checkpoint of the team's upload of exactly `files`. Returns an empty one if there
  // is none.
  Checkpoint TakeCheckpoint(int64_t team_id, const v1::FileList& files);

 private:
  struct Entry {
    std::string upload_id, list_digest;
    Checkpoint checkpoint;
    absl::Time update_time =
        absl::InfinitePast();  // Of the upload, when its files were last found.
  };

  absl::Status AddEntry(const store::UploadProgress& progress);

  DataDirectory& directory_;
  ReferenceLoader& references_;
  WallClock clock_;
  std::string worker_;
  uint64_t min_upload_bytes_;
  std::list<Entry> entries_;  // Least recently scored first; at most one for each team.
  bool is_receiving_ = false;
};

}  // namespace endoeval
