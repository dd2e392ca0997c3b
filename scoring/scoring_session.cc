#include "scoring/scoring_session.h"

#include <algorithm>
#include <ranges>

#include "base/parallel.h"
#include "base/text.h"
#include "metrics/frame_preparation.h"
#include "scoring/aggregation.h"
#include "scoring/option_validation.h"

namespace endoeval {
namespace {

// Starting a thread costs about as much as scoring this many pixels.
constexpr size_t kMinPixelsPerThread = 100'000;

int ChooseThreadCount(std::span<const FrameInput> frames, const v1::Settings& settings) {
  size_t total_pixel_count = 0, max_byte_count = 0;
  for (const FrameInput& frame : frames) {
    const auto* reference = std::get_if<ReferenceImage>(&frame.reference);
    const auto* prediction = std::get_if<TensorView>(&frame.prediction);
    if (reference == nullptr) return GetCoreCount();
    if (reference->pixels.device == Device::kCuda) return 1;
    const size_t pixel_count = reference->pixels.size.pixel_count() +
                               (prediction != nullptr ? prediction->size.pixel_count() : 0);
    total_pixel_count += pixel_count;
    max_byte_count =
        std::max(max_byte_count, pixel_count * kMaxBytesPerPixel +
                                     GetLpipsScratchBytes(settings, reference->pixels.size));
  }
  if (frames.size() == 1) return 1;
  return static_cast<int>(std::min<size_t>(ComputeThreadCount(max_byte_count),
                                           1 + total_pixel_count / kMinPixelsPerThread));
}

// A depth prediction of any size is resized to the crop, so one of the whole frame would be
// misaligned.
absl::Status CheckPredictionIsCropped(const FrameInput& frame, Size scored_size,
                                      const ScoringOptions& options) {
  const auto* reference = std::get_if<ReferenceImage>(&frame.reference);
  const auto* prediction = std::get_if<TensorView>(&frame.prediction);
  if (!options.settings.has_min_depth() || reference == nullptr || prediction == nullptr ||
      prediction->size != reference->pixels.size || prediction->size == scored_size)
    return absl::OkStatus();
  return MakeInputError("got the size of the whole frame, but ", options.FormatOption("crop"),
                        " applies only to the reference; crop the prediction to ",
                        FormatSize(scored_size));
}

absl::Status ValidateState(const ScoringState& state, const MetricSet& metric_set) {
  std::vector<double> medians;
  for (const auto& [id, frame] : state.frames) {
    if (frame.conditions.size() < metric_set.conditions().size()) {
      int condition = 0;
      while (frame.conditions.contains(condition)) ++condition;
      return MakeInputError("frame ", FormatFrameId(id), " has no prediction for condition ",
                            metric_set.conditions()[condition]);
    }
    if (!frame.is_empty) medians.push_back(frame.reference_median);
  }
  if (state.frames.empty()) return MakeInputError("no frame was added");
  const ScoringOptions& options = metric_set.options();
  const v1::Settings& settings = options.settings;
  const bool is_depth = metric_set.frame_kind() == FrameKind::kDepth;
  if (medians.empty()) {
    return MakeInputError("the reference has nothing to score: ",
                          !is_depth
                              ? "no frame has a valid pixel or pose"
                              : absl::StrCat("no unmasked depth is between ", settings.min_depth(),
                                             " and ", settings.max_depth(), " ", settings.unit(),
                                             "; check ", options.FormatOption("reference_scale")));
  }
  // A scale other than the protocol's confirms the unit.
  if (!is_depth || settings.reference_scale() != metric_set.protocol().settings.reference_scale())
    return absl::OkStatus();
  return CheckDepthUnit(std::move(medians), metric_set.options());
}

}  // namespace

absl::StatusOr<std::unique_ptr<ScoringSession>> ScoringSession::Create(const std::string& protocol,
                                                                       ScoringOptions options) {
  ASSIGN_OR_RETURN(const Protocol* found, FindProtocol(protocol));
  ASSIGN_OR_RETURN(options.settings, ApplyOverrides(*found, found->settings, options.settings,
                                                    options.option_formatter));
  const v1::PredictionOptions& prediction = options.prediction;
  for (const auto& [name, value] : {std::pair{"prediction_glob", prediction.prediction_glob()},
                                    {"frame_order", prediction.frame_order()},
                                    {"pose_convention", prediction.pose_convention()},
                                    {"quaternion_order", prediction.quaternion_order()}}) {
    if (!value.empty()) return MakeInputError(options.FormatOption(name), " applies only to files");
  }
  ASSIGN_OR_RETURN(MetricSet metric_set, MetricSet::Create(protocol, std::move(options)));
  return std::make_unique<ScoringSession>(std::move(metric_set));
}

absl::Status ScoringSession::AddFrames(std::span<const FrameInput> frames, Backend& backend,
                                       CallerStream stream,
                                       const std::function<absl::Status()>& check_cancelled) {
  return ReadFrames(frames.size(), ChooseThreadCount(frames, metric_set_.options().settings),
                    backend, stream, [&](size_t index, FrameBatcher& batcher) {
                      if (check_cancelled) RETURN_IF_ERROR(check_cancelled());
                      return AddInput(frames[index], batcher);
                    });
}

absl::Status ScoringSession::AddInput(const FrameInput& frame, FrameBatcher& batcher) const {
  if (!IsUtf8(frame.id.sequence) || !IsUtf8(frame.name))
    return MakeInputError("sequence and frame names must be UTF-8");
  const std::vector<std::string>& conditions = metric_set_.conditions();
  const auto condition = std::ranges::find(conditions, frame.condition);
  if (condition == conditions.end()) {
    return MakeInputError("unknown condition '", SanitizeText(frame.condition), "'; expected ",
                          conditions.size() == 1 ? "none" : "one of " + JoinTruncated(conditions));
  }
  const std::string subject = FormatFrameId(frame.id);
  ASSIGN_OR_RETURN(const PreparedFrame reference,
                   AnnotateStatus("reference " + subject,
                                  PrepareReference(metric_set_.frame_kind(), frame.reference,
                                                   metric_set_.options(), batcher.context())));
  RETURN_IF_ERROR(
      AnnotateStatus("prediction " + subject,
                     CheckPredictionIsCropped(frame, reference.size, metric_set_.options())));
  RETURN_IF_ERROR(
      batcher.BeginFrame(frame.id, frame.name.empty() ? absl::StrCat(frame.id.index) : frame.name,
                         reference, frame.id.index == 0 ? Diagnosis::kFull : Diagnosis::kQuick));
  RETURN_IF_ERROR(AnnotateStatus(
      "prediction " + subject,
      batcher.AddPrediction(static_cast<int>(condition - conditions.begin()), frame.prediction)));
  return batcher.EndFrame();
}

absl::Status ScoringSession::ReadFrames(
    size_t frame_count, int thread_count, Backend& backend, CallerStream stream,
    absl::FunctionRef<absl::Status(size_t, FrameBatcher&)> read_frame,
    absl::FunctionRef<void()> on_failure) {
  // The cores that no frame occupies.
  const int threads_per_frame = std::max(
      1, GetCoreCount() / static_cast<int>(std::clamp<size_t>(frame_count, 1, thread_count)));
  std::vector<std::optional<FrameBatcher>> batchers(thread_count);
  const auto read_on_thread = [&](size_t index, int thread) -> absl::Status {
    if (!batchers[thread]) {
      ASSIGN_OR_RETURN(ExecutionContext context, backend.CreateContext(stream));
      context.set_thread_count(threads_per_frame);
      batchers[thread].emplace(metric_set_, std::move(context));
    }
    return read_frame(index, *batchers[thread]);
  };
  RETURN_IF_ERROR(ParallelFor(frame_count, thread_count, read_on_thread, on_failure));
  ScoringState added_state;
  for (std::optional<FrameBatcher>& batcher : batchers) {
    if (!batcher) continue;
    ASSIGN_OR_RETURN(ScoringState state, batcher->Finish());
    RETURN_IF_ERROR(added_state.Merge(std::move(state)));
  }
  return MergeState(std::move(added_state));
}

ScoringState ScoringSession::GetState() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

absl::Status ScoringSession::MergeState(ScoringState state) {
  const std::scoped_lock lock(mutex_);
  return state_.Merge(std::move(state));
}

std::vector<std::string> ScoringSession::ListBlankSequences() const {
  const std::scoped_lock lock(mutex_);
  const auto is_blank = [](const FrameScores& frame) {
    return std::ranges::any_of(frame.conditions | std::views::values | std::views::join,
                               &PairScore::is_blank);
  };
  std::vector<std::string> names;
  for (const auto frames : SplitBySequence(state_)) {
    if (10 * std::ranges::count_if(frames | std::views::values, is_blank) >=
        9 * std::ranges::distance(frames))
      names.push_back(frames.front().first.sequence);
  }
  return names;
}

absl::StatusOr<Outcome> ScoringSession::FinishScoring() const {
  const std::scoped_lock lock(mutex_);
  RETURN_IF_ERROR(ValidateState(state_, metric_set_));
  return AggregateScores(metric_set_, state_);
}

absl::StatusOr<v1::Result> ScoringSession::ComputeResult() const {
  ASSIGN_OR_RETURN(const Outcome outcome, FinishScoring());
  return ComputeFullResult(outcome);
}

}  // namespace endoeval
