// A scoring job on a team's stored files, which are verified as they are read.
#pragma once

#include <atomic>
#include <list>
#include <stop_token>

#include "datasets/file_scorer.h"
#include "endoeval/v1/upload.pb.h"
#include "server/store/data_directory.h"

namespace endoeval {

absl::StatusOr<PredictionFiles> MatchFileList(const ReferenceIndex& index,
                                              const v1::FileList& list);

// A damaged upload or reference results in kDataLoss, with a message that may be shown to the team.
// Damaged uploads are marked, so that BeginUpload requests them again. Not thread-safe.
class StoredJob {
 public:
  // Returns kAborted if a matched file is not completely stored. `directory` must outlive the job.
  static absl::StatusOr<std::unique_ptr<StoredJob>> Open(DataDirectory& directory,
                                                         std::shared_ptr<Reference> reference,
                                                         int64_t team_id, const v1::FileList& list);

  // As Open(), for an upload in progress. The job has no file until FindFiles() finds it.
  static absl::StatusOr<std::unique_ptr<StoredJob>> Create(DataDirectory& directory,
                                                           std::shared_ptr<Reference> reference,
                                                           int64_t team_id,
                                                           const v1::FileList& list);

  // Adds the files that are now completely stored. If `require_all` is set, returns kAborted unless
  // all are; otherwise it may overlook files that arrive out of order.
  absl::Status FindFiles(bool require_all);
  // True if a file was found since the last ScoreFrames().
  bool has_new_files() const { return !new_files_.empty(); }

  // See PredictionFiles::CheckHeaders() and FileScorer::ScoreFrames().
  absl::Status CheckHeaders();
  absl::Status ScoreFrames(Backend& backend, const Progress& progress = nullptr,
                           const std::stop_token& pause_token = {});

  FileScorer& scorer() { return scorer_; }

  // Returns the maximum worker time for the job, excluding the worker's fixed allowance.
  absl::Duration ComputeTimeLimit() const;

 private:
  struct Verification {
    std::atomic<uint64_t> started_count = 0, finished_count = 0, sum = 0;
  };

  StoredJob(DataDirectory& directory, int64_t team_id, std::shared_ptr<Reference> reference,
            PredictionFiles predictions)
      : directory_(directory),
        team_id_(team_id),
        reference_(std::move(reference)),
        predictions_(std::move(predictions)),
        scorer_(*reference_, predictions_) {}

  absl::Status VerifyPart(size_t file, uint64_t part_count, Verification& verification,
                          Arena& arena) const;
  absl::Status ReportDamage(absl::Status status);

  DataDirectory& directory_;
  int64_t team_id_;
  std::shared_ptr<Reference> reference_;
  PredictionFiles predictions_;
  FileScorer scorer_;
  // The positions, in the vectors below, of the files that are not found yet, and of those that are
  // not opened yet.
  std::list<size_t> missing_files_;
  std::vector<size_t> new_files_;
  // In the order of PredictionFiles::GetMatchedFileIndices().
  std::vector<v1::FileList::File> listed_files_;
  std::vector<store::StoredFile> files_;
  std::vector<FileRegion> sources_;
  std::vector<Verification> verifications_;
};

// Opens a StoredJob and scores it without pausing.
absl::StatusOr<Outcome> ScoreStoredFiles(DataDirectory& directory,
                                         std::shared_ptr<Reference> reference, int64_t team_id,
                                         const v1::FileList& list, Backend& backend);

}  // namespace endoeval
