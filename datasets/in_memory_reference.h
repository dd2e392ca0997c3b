// The base of the pose and matching references.
#pragma once

#include "datasets/layout.h"
#include "datasets/reference.h"

namespace endoeval {

// A reference that is small enough to be read whole when it is opened.
class InMemoryReference final : public Reference {
 public:
  InMemoryReference(ReferenceIndex index, const Layout& layout) {
    index_ = std::move(index);
    index_.mutable_warnings()->Assign(layout.warnings.begin(), layout.warnings.end());
  }

  SequenceInfo& AddSequence(const SequenceDirectory& directory) {
    frames_.emplace_back();
    SequenceInfo& sequence = *index_.add_sequences();
    sequence.set_name(directory.name);
    sequence.mutable_labels()->Add(directory.labels.begin(), directory.labels.end());
    return sequence;
  }

  // Adds to the last sequence. T is a struct of doubles; a `valid_count` of 0 means nothing to
  // score.
  template <class T>
  void AddFrame(const std::string& name, std::span<const T> data, int64_t valid_count) {
    index_.mutable_sequences()->rbegin()->add_frames()->set_name(name);
    const auto* numbers = reinterpret_cast<const double*>(data.data());
    const size_t count = data.size_bytes() / sizeof(double);
    frames_.back().push_back({{numbers, numbers + count}, valid_count});
  }

 private:
  struct Frame {
    std::vector<double> numbers;
    int64_t valid_count;
  };

  absl::StatusOr<PreparedFrame> PrepareFrame(FrameIndex frame_index, Arena& /*arena*/) override {
    const Frame& frame = frames_[frame_index.sequence][frame_index.frame];
    PreparedFrame prepared{.valid_count = frame.valid_count};
    prepared.SetValues<double>(frame.numbers);
    return prepared;
  }
  std::string GetEmptyReason() const override { return "it has no finite pose"; }

  std::vector<std::vector<Frame>> frames_;
};

}  // namespace endoeval
