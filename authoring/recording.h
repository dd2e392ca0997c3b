// Reads the four views of both endoscopes from two stacked-stereo videos or four directories.
#pragma once

#include "datasets/frame_set.h"

namespace endoeval {

// View order: Endoscope 1 left and right, then Endoscope 2 left and right.
inline constexpr int kViewCount = 4;

struct Recording {
  bool is_stacked = false;  // True for two videos, false for four directories.
  std::vector<int64_t> frame_numbers;
  std::vector<std::vector<FrameRef>> files;  // Indexed by video or directory, then by frame.
};

absl::StatusOr<Recording> OpenRecording(const std::filesystem::path& sequence_directory);

// Returns the kViewCount greyscale images of one frame, allocated in `arena`. The requirements of
// FrameFile::Read() apply.
absl::StatusOr<std::vector<ImageView<uint8_t>>> ReadViews(const Recording& recording,
                                                          size_t frame_index, Arena& arena);

}  // namespace endoeval
