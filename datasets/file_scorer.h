// Feeds a reference and prediction files to a ScoringSession, for endoeval-score and the worker.
#pragma once

#include <stop_token>

#include "base/parallel.h"
#include "datasets/prediction_files.h"
#include "scoring/scoring_session.h"

namespace endoeval {

// Reads, decodes and scores on all cores, in bounded memory. Not thread-safe.
class FileScorer {
 public:
  // `reference` has the index that `files` was matched with. Both must outlive the scorer.
  FileScorer(Reference& reference, const PredictionFiles& files)
      : reference_(reference),
        files_(files),
        is_scored_(frame_count() * files.metric_set().conditions().size()) {}

  // Scores the readable predictions that no earlier call scored. Starts no further frame once
  // `pause_token` is stopped. The call that completes the last frame reports all input errors.
  absl::Status ScoreFrames(Backend& backend, const Progress& progress = nullptr,
                           const std::stop_token& pause_token = {});

  // The frames that are scored under every condition.
  size_t done_count() const { return done_count_; }
  size_t frame_count() const { return files_.frame_order().size(); }

  // REQUIRES for both: done_count() == frame_count().
  std::vector<std::string> ListBlankSequences() const { return session_->ListBlankSequences(); }
  absl::StatusOr<Outcome> Finish() const;

 private:
  std::span<uint8_t> GetScoredFlags(int frame);
  // Returns the frames that have a prediction to score, in the order of files_.frame_order().
  std::vector<int> ListPendingFrames();
  absl::Status ReadFrame(int frame, FrameBatcher& batcher);
  Diagnosis ChooseDiagnosis(FrameIndex index) const;

  Reference& reference_;
  const PredictionFiles& files_;
  std::optional<ScoringSession> session_;  // Created by the first ScoreFrames().
  std::vector<uint8_t> is_scored_;         // By frame, then by condition.

  std::mutex mutex_;  // Guards the rest during ScoreFrames().
  size_t done_count_ = 0;
  std::map<std::pair<int, int>, std::string> input_errors_;  // By frame and condition.
  WarningCounters trajectory_counters_;
};

}  // namespace endoeval
