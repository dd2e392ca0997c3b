#include "scoring/frame_batcher.h"

#include <ranges>

#include "metrics/frame_preparation.h"

namespace endoeval {
namespace {

// Bounds the number of very small pairs in a batch.
constexpr size_t kMinPairBytes = size_t{16} << 10;

}  // namespace

FrameBatcher::FrameBatcher(const MetricSet& metric_set, ExecutionContext context)
    : metric_set_(metric_set), context_(std::move(context)), initial_mark_(context_.GetMark()) {
  state_.counters.resize(metric_set.metrics().size());
  state_.used_gpu = context_.gpu() != nullptr && HasPixels(metric_set.frame_kind());
}

absl::Status FrameBatcher::BeginFrame(const FrameId& id, std::string name,
                                      const PreparedFrame& reference, Diagnosis diagnosis) {
  const bool is_empty = reference.valid_count == 0;
  id_ = id;
  frame_ = &state_.frames.try_emplace(id, FrameScores{std::move(name), is_empty, reference.median})
                .first->second;
  if (frame_->is_empty != is_empty || frame_->reference_median != reference.median)
    return MakeInputError("frame ", FormatFrameId(id), " was already added with another reference");
  reference_ = reference;
  diagnosis_ = is_empty || reference.device != Device::kHost ? Diagnosis::kNone : diagnosis;
  reference_mark_ = context_.GetMark();
  has_split_frame_ = false;
  pending_bytes_ += reference.data.size() + reference.mask.size();
  return absl::OkStatus();
}

absl::Status FrameBatcher::AddPrediction(int condition, absl::StatusOr<PredictionData> prediction) {
  absl::Status status = AppendPair(condition, std::move(prediction));
  // Only the pixel kernels gain from batches.
  if (status.ok() && state_.used_gpu && pending_bytes_ < context_.batch_bytes()) return status;
  RETURN_IF_ERROR(ScorePendingPairs());
  context_.Rewind(reference_mark_);
  has_split_frame_ = true;
  return status;
}

absl::Status FrameBatcher::EndFrame() {
  // Earlier frames lie below this frame's reference, so they are freed only together with it.
  if (!has_split_frame_) return absl::OkStatus();
  RETURN_IF_ERROR(ScorePendingPairs());
  context_.Rewind(initial_mark_);
  return absl::OkStatus();
}

absl::StatusOr<ScoringState> FrameBatcher::Finish() {
  RETURN_IF_ERROR(ScorePendingPairs());
  context_.Rewind(initial_mark_);
  return std::move(state_);
}

absl::Status FrameBatcher::AppendPair(int condition, absl::StatusOr<PredictionData> prediction) {
  RETURN_IF_ERROR(prediction.status());
  if (frame_->conditions.contains(condition))
    return MakeInputError("frame ", FormatFrameId(id_), " was already added");
  const auto* tensor = std::get_if<TensorView>(&*prediction);
  const bool is_on_host = tensor == nullptr || tensor->device == Device::kHost;
  const size_t byte_count =
      tensor != nullptr ? std::max(tensor->bytes(), tensor->size.pixel_count() * sizeof(float)) : 0;
  ASSIGN_OR_RETURN(FramePair pair,
                   PreparePair(metric_set_.frame_kind(), reference_, *std::move(prediction),
                               metric_set_.options(), context_));
  if (condition == 0 && is_on_host) pair.diagnosis = diagnosis_;
  pending_pairs_.push_back(std::move(pair));
  pending_outputs_.push_back(&frame_->conditions[condition]);
  pending_bytes_ += std::max(byte_count, kMinPairBytes);
  return absl::OkStatus();
}

absl::Status FrameBatcher::ScorePendingPairs() {
  if (pending_pairs_.empty()) return absl::OkStatus();
  for (auto [metric, counters] : std::views::zip(metric_set_.metrics(), state_.counters)) {
    ASSIGN_OR_RETURN(std::vector<PairScore> scores,
                     metric->ScoreBatch(pending_pairs_, context_, counters));
    if (scores.size() != pending_pairs_.size())
      return MakeInternalError("a metric returned ", scores.size(), " scores for ",
                               pending_pairs_.size(), " pairs");
    for (auto [output, score] : std::views::zip(pending_outputs_, scores))
      output->push_back(std::move(score));
  }
  pending_pairs_.clear();
  pending_outputs_.clear();
  pending_bytes_ = 0;
  return absl::OkStatus();
}

}  // namespace endoeval
