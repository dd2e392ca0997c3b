#include "datasets/file_scorer.h"

#include <atomic>
#include <ranges>
#include <set>

#include "datasets/pose_diagnosis.h"

namespace endoeval {
namespace {

// Diagnosis::kFull applies to the first frame of this many sequences.
constexpr int kDiagnosedSequenceCount = 4;

}  // namespace

Diagnosis FileScorer::ChooseDiagnosis(FrameIndex index) const {
  if (files_.mode() == ScoringMode::kServer) return Diagnosis::kNone;
  return index.sequence < kDiagnosedSequenceCount && index.frame == 0 ? Diagnosis::kFull
                                                                      : Diagnosis::kQuick;
}

std::span<uint8_t> FileScorer::GetScoredFlags(int frame) {
  const size_t condition_count = files_.metric_set().conditions().size();
  return std::span(is_scored_).subspan(frame * condition_count, condition_count);
}

std::vector<int> FileScorer::ListPendingFrames() {
  std::vector<int> frames;
  for (const int frame : files_.frame_order()) {
    const std::span<const uint8_t> is_scored = GetScoredFlags(frame);
    if (std::ranges::any_of(std::views::iota(0, static_cast<int>(is_scored.size())),
                            [&](int condition) {
                              return !is_scored[condition] && files_.IsReadable(frame, condition);
                            }))
      frames.push_back(frame);
  }
  return frames;
}

absl::Status FileScorer::ReadFrame(int frame, FrameBatcher& batcher) {
  const FrameIndex index = files_.frame_indices()[frame];
  const Diagnosis diagnosis = ChooseDiagnosis(index);
  Arena& arena = batcher.context().arena();
  ASSIGN_OR_RETURN(const PreparedFrame reference, reference_.Read(index, arena));
  RETURN_IF_ERROR(
      batcher.BeginFrame({reference_.index().sequences(index.sequence).name(), index.frame},
                         reference_.GetFrameInfo(index).name(), reference, diagnosis));
  // After an input error the other conditions are still read: to report their errors, and because
  // the next frame of a compressed stack waits for this one.
  const std::span<uint8_t> is_scored = GetScoredFlags(frame);
  for (int condition = 0; condition < std::ssize(is_scored); ++condition) {
    if (!files_.IsReadable(frame, condition) || std::exchange(is_scored[condition], 1)) continue;
    RETURN_IF_ERROR(files_.Verify(frame, condition, arena));
    const FileRegion* region = files_.GetRegion(frame, condition);
    absl::StatusOr<PredictionData> prediction = files_.Read(frame, condition, arena);
    if (diagnosis == Diagnosis::kFull && prediction.ok() &&
        std::holds_alternative<Trajectory>(*prediction)) {
      WarningCounters counters;
      DiagnoseTrajectory(*region, std::get<Trajectory>(*prediction), reference.GetValues<Pose>(),
                         counters);
      const std::scoped_lock lock(mutex_);
      trajectory_counters_.Merge(counters);
    }
    absl::Status status = batcher.AddPrediction(condition, std::move(prediction));
    if (status.ok()) continue;
    if (region != nullptr) status = AnnotateStatus(region->name, status);
    if (!IsInputError(status)) return status;
    const std::scoped_lock lock(mutex_);
    input_errors_.emplace(std::pair(frame, condition), status.message());
  }
  return batcher.EndFrame();
}

absl::Status FileScorer::ScoreFrames(Backend& backend, const Progress& progress,
                                     const std::stop_token& pause_token) {
  if (!session_) {
    ScoringOptions options = files_.metric_set().options();
    ASSIGN_OR_RETURN(options.lpips_network, reference_.GetLpipsNetwork());
    ASSIGN_OR_RETURN(MetricSet metric_set,
                     MetricSet::Create(reference_.index().protocol(), std::move(options)));
    session_.emplace(std::move(metric_set));
  }
  const int thread_count = files_.ChooseThreadCount();
  const std::vector<int> frames = ListPendingFrames();
  // A position is claimed after the test for a pause, so the completed frames have no gap.
  std::atomic<size_t> next_position = 0;
  const auto read_next_frame = [&](size_t item, FrameBatcher& batcher) -> absl::Status {
    if (item > 0 && pause_token.stop_requested()) return absl::OkStatus();
    const size_t position = next_position++;
    if (position + thread_count < frames.size()) files_.Prefetch(frames[position + thread_count]);
    RETURN_IF_ERROR(ReadFrame(frames[position], batcher));
    const std::scoped_lock lock(mutex_);
    done_count_ += !std::ranges::contains(GetScoredFlags(frames[position]), 0);
    if (progress) progress(done_count_, frame_count());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(session_->ReadFrames(frames.size(), thread_count, backend, std::nullopt,
                                       read_next_frame, [&] {
                                         reference_.CancelReads();
                                         files_.CancelReads();
                                       }));
  if (done_count_ < frame_count()) return absl::OkStatus();

  std::set<std::string> seen_errors;  // An invalid stack gives the same error for many frames.
  std::vector<std::string> distinct_errors;
  for (const std::string& error : input_errors_ | std::views::values) {
    if (seen_errors.insert(error).second) distinct_errors.push_back(error);
  }
  RETURN_IF_ERROR(CombineErrors(distinct_errors));
  return reference_.Finish();
}

absl::StatusOr<Outcome> FileScorer::Finish() const {
  ASSIGN_OR_RETURN(Outcome outcome, session_->FinishScoring());
  v1::Result& result = *outcome.mutable_result();
  for (std::string& warning : FormatTrajectoryWarnings(trajectory_counters_))
    result.add_warnings(std::move(warning));
  result.set_reference_digest(reference_.index().digest());
  *outcome.mutable_reference_warnings() = reference_.index().warnings();
  return outcome;
}

}  // namespace endoeval
