#include "datasets/lockstep_scorer.h"

#include <deque>
#include <map>

namespace endoeval {
namespace {

// The reference frames of one step take about this much memory.
constexpr size_t kStepBytes = size_t{32} << 20;
constexpr size_t kMaxStepFrameCount = 4096;

// Retains each frame of `source` until it has been read `reader_count` times.
// REQUIRES: no two threads read the same frame at the same time.
class SharedReference final : public Reference {
 public:
  SharedReference(Reference& source, size_t reader_count)
      : source_(source), reader_count_(reader_count) {
    index_ = source.index();
    // Only `source` hashes and validates the frames, which a reference with a digest skips.
    index_.set_digest("pending");
  }

  absl::Status FinishSource() {
    RETURN_IF_ERROR(source_.Finish());
    index_.set_digest(source_.index().digest());
    return absl::OkStatus();
  }

  void CancelReads() override { source_.CancelReads(); }
  FileRegion GetLpipsRegion() const override { return source_.GetLpipsRegion(); }

 private:
  // Has the alignment of an Arena's allocations.
  struct alignas(64) CacheLine {
    uint8_t bytes[64];
  };
  struct RetainedFrame {
    PreparedFrame frame;
    std::vector<std::unique_ptr<CacheLine[]>> buffers;
    size_t read_count = 0;

    Bytes CopyBytes(Bytes bytes) {
      if (bytes.empty()) return bytes;
      buffers.push_back(
          std::make_unique_for_overwrite<CacheLine[]>(bytes.size() / sizeof(CacheLine) + 1));
      auto* copy = reinterpret_cast<uint8_t*>(buffers.back().get());
      std::ranges::copy(bytes, copy);
      return {copy, bytes.size()};
    }
  };

  absl::StatusOr<PreparedFrame> PrepareFrame(FrameIndex frame_index, Arena& arena) override {
    std::shared_ptr<RetainedFrame> retained;
    {
      const std::scoped_lock lock(mutex_);
      const auto entry = frames_.try_emplace({frame_index.sequence, frame_index.frame}).first;
      if (entry->second == nullptr) entry->second = std::make_shared<RetainedFrame>();
      retained = entry->second;
      if (++retained->read_count == reader_count_) frames_.erase(entry);
    }
    if (retained->read_count == 1) {
      const Arena::Scope scope(arena);
      ASSIGN_OR_RETURN(retained->frame, source_.Read(frame_index, arena));
      retained->frame.data = retained->CopyBytes(retained->frame.data);
      retained->frame.mask = retained->CopyBytes(retained->frame.mask);
    }
    arena.RetainOwner(retained);
    return retained->frame;
  }

  Reference& source_;
  const size_t reader_count_;
  std::mutex mutex_;
  std::map<std::pair<int, int>, std::shared_ptr<RetainedFrame>> frames_;
};

}  // namespace

absl::StatusOr<std::vector<Outcome>> ScoreInLockstep(Reference& reference,
                                                     std::span<const NamedPredictions> predictions,
                                                     Backend& backend, const Progress& progress) {
  const PredictionFiles& first_files = predictions[0].files;
  if (predictions.size() == 1) {
    FileScorer scorer(reference, first_files);
    RETURN_IF_ERROR(scorer.ScoreFrames(backend, progress));
    ASSIGN_OR_RETURN(Outcome outcome, scorer.Finish());
    return std::vector{std::move(outcome)};
  }
  SharedReference shared(reference, predictions.size());
  std::deque<FileScorer> scorers;
  for (const NamedPredictions& set : predictions) {
    if (set.files.frame_order() != first_files.frame_order()) {
      return MakeInputError(predictions[0].name, " and ", set.name,
                            " store their frames in different orders; score them separately, and "
                            "combine the results with `endoeval table`");
    }
    scorers.emplace_back(shared, set.files);
  }
  const size_t frame_count = first_files.frame_order().size();
  // At least four frames for each thread, because threads are idle at the end of a step.
  const size_t step_frame_count =
      std::max(std::min(kMaxStepFrameCount,
                        kStepBytes / (sizeof(float) * GetMaxPixelCount(reference.index()) + 1)),
               size_t{4} * first_files.ChooseThreadCount());
  size_t done_count = 0;
  std::vector<std::string> input_errors;
  for (size_t step_end = step_frame_count; step_end - step_frame_count < frame_count;
       step_end += step_frame_count) {
    for (size_t i = 0; i < scorers.size(); ++i) {
      if (scorers[i].done_count() >= std::min(step_end, frame_count)) continue;
      const std::stop_source pause;
      const auto count_frame = [&](size_t own_done_count, size_t /*total_count*/) {
        if (own_done_count >= step_end) pause.request_stop();
        if (progress) progress(++done_count, frame_count * scorers.size());
      };
      const absl::Status status = scorers[i].ScoreFrames(backend, count_frame, pause.get_token());
      // The errors of prediction files come after the last frame, and those of the reference
      // earlier.
      if (!IsInputError(status) || scorers[i].done_count() < frame_count) {
        RETURN_IF_ERROR(status);
      } else {
        input_errors.push_back(absl::StrCat(predictions[i].name, ": ", status.message()));
      }
    }
  }
  RETURN_IF_ERROR(CombineErrors(input_errors));
  RETURN_IF_ERROR(shared.FinishSource());
  std::vector<Outcome> outcomes;
  for (const FileScorer& scorer : scorers) {
    ASSIGN_OR_RETURN(outcomes.emplace_back(), scorer.Finish());
  }
  return outcomes;
}

}  // namespace endoeval
