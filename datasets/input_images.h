// Finds the images that a method took as input, for the report. Scoring never reads them.
#pragma once

#include <map>

#include "datasets/pixel_frames.h"

namespace endoeval {

// Not thread-safe.
class InputImages {
 public:
  // The images are in `directory`, or in its subdirectory for each sequence. If `directory` is
  // empty they are those of the reference's layout: iMED's left views, or C3VD's *_color files.
  // `index` must outlive the object.
  InputImages(const ReferenceIndex& index, FrameKind kind, std::string directory)
      : index_(index), kind_(kind), directory_(std::move(directory)) {}

  // Returns RGB pixels in `arena`, or null data if the frame has no input image.
  // REQUIRES: the frames of a sequence are read in increasing order.
  absl::StatusOr<ImageView<uint8_t>> ReadImage(FrameIndex frame_index, Arena& arena);

 private:
  using NamedImages = std::vector<std::pair<std::string, PixelFrame>>;
  struct SequenceImages {
    NamedImages images;
    int next_stack_index = 0;
  };

  absl::StatusOr<NamedImages> FindImages(const std::string& sequence_name);

  const ReferenceIndex& index_;
  FrameKind kind_;
  std::string directory_;
  std::optional<Layout> layout_;
  std::map<int, SequenceImages> sequences_;
};

}  // namespace endoeval
