// One thread's share of a ScoringSession: gathers pairs across frames into batches for the metrics.
#pragma once

#include "scoring/metric_set.h"
#include "scoring/scoring_state.h"

namespace endoeval {

// For each frame, call BeginFrame(), AddPrediction() for each condition, and EndFrame(). Data may
// be decoded into context().arena() just before the call that takes it; the batcher frees it once
// it is scored, so the memory in use is bounded by context().batch_bytes() plus one frame. Other
// data must stay valid until Finish(). Not thread-safe.
class FrameBatcher {
 public:
  // `metric_set` must outlive the batcher.
  FrameBatcher(const MetricSet& metric_set, ExecutionContext context);

  const ExecutionContext& context() const { return context_; }

  absl::Status BeginFrame(const FrameId& id, std::string name, const PreparedFrame& reference,
                          Diagnosis diagnosis);

  // `condition` is an index into MetricSet::conditions(). Returns the error that `prediction`
  // holds, if any. After an input error the frame's other conditions can still be added.
  absl::Status AddPrediction(int condition, absl::StatusOr<PredictionData> prediction);

  absl::Status EndFrame();

  // Scores the pending pairs, and returns the scores of all frames.
  absl::StatusOr<ScoringState> Finish();

 private:
  absl::Status AppendPair(int condition, absl::StatusOr<PredictionData> prediction);
  absl::Status ScorePendingPairs();

  const MetricSet& metric_set_;
  ExecutionContext context_;
  ExecutionContext::Mark initial_mark_;
  ScoringState state_;

  // The current frame.
  FrameId id_;
  FrameScores* frame_ = nullptr;
  PreparedFrame reference_;
  Diagnosis diagnosis_ = Diagnosis::kNone;
  ExecutionContext::Mark reference_mark_;  // Just after its reference.
  bool has_split_frame_ = false;           // A batch ended within it.

  std::vector<FramePair> pending_pairs_;
  std::vector<std::vector<PairScore>*> pending_outputs_;
  size_t pending_bytes_ = 0;
};

}  // namespace endoeval
