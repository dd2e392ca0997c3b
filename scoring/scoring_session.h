// The scoring library's entry point: frames in, in any order and from any thread; a result out.
#pragma once

#include <functional>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "kernels/backend.h"
#include "scoring/frame_batcher.h"
#include "scoring/outcome.pb.h"

namespace endoeval {

// One prediction and its reference. The tensors need to stay valid only during the call.
struct FrameInput {
  FrameId id;
  ReferenceData reference;
  PredictionData prediction;
  std::string condition = {};  // One of MetricSet::conditions().
  std::string name = {};       // In the result. By default, id.index.
};

// Thread-safe. Every call that adds frames is atomic: after an error the session is unchanged. The
// result depends on neither the order of the calls, nor their batches, nor the thread count.
class ScoringSession {
 public:
  // options.settings overrides the settings of `protocol`.
  static absl::StatusOr<std::unique_ptr<ScoringSession>> Create(const std::string& protocol,
                                                                ScoringOptions options = {});

  explicit ScoringSession(MetricSet metric_set) : metric_set_(std::move(metric_set)) {}

  const MetricSet& metric_set() const { return metric_set_; }

  // Scores `frames` on all cores, and returns when they are scored. GPU tensors need the cuda back
  // end; they are read in the order of `stream`, and are not copied to the host. Any thread calls
  // `check_cancelled`, unless it is null, before each frame; an error from it ends the call.
  absl::Status AddFrames(std::span<const FrameInput> frames, Backend& backend,
                         CallerStream stream = std::nullopt,
                         const std::function<absl::Status()>& check_cancelled = nullptr);
  absl::Status AddFrame(const FrameInput& frame, Backend& backend,
                        CallerStream stream = std::nullopt) {
    return AddFrames({&frame, 1}, backend, stream);
  }

  // For frames that must be read or decoded first. Calls read_frame(index, batcher) for each index
  // below `frame_count`, as ParallelFor() does with `thread_count` and `on_failure`. Each thread
  // has its own batcher, so one thread's decoding overlaps another's copies and kernels.
  absl::Status ReadFrames(
      size_t frame_count, int thread_count, Backend& backend, CallerStream stream,
      absl::FunctionRef<absl::Status(size_t index, FrameBatcher& batcher)> read_frame,
      absl::FunctionRef<void()> on_failure = [] {});

  // To combine sessions with equal options, such as those of several processes.
  ScoringState GetState() const;
  absl::Status MergeState(ScoringState state);

  // The sequences in which at least 90% of the frames have a blank prediction.
  std::vector<std::string> ListBlankSequences() const;

  // Aggregates the frames added so far; more can be added afterwards. Fails if a frame lacks a
  // condition, or if no frame has anything to score.
  absl::StatusOr<Outcome> FinishScoring() const;

  // ComputeFullResult() of FinishScoring(): the scores and all warnings.
  absl::StatusOr<v1::Result> ComputeResult() const;

 private:
  absl::Status AddInput(const FrameInput& frame, FrameBatcher& batcher) const;

  const MetricSet metric_set_;
  mutable std::mutex mutex_;
  ScoringState state_;
};

}  // namespace endoeval
