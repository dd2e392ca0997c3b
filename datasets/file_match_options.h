// Options that determine which files of a listing a task reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datasets/frame_order.h"

namespace endoeval {

// Groups of stems, the most preferred first.
using StemPreference = std::vector<std::vector<std::string>>;

struct FileMatchOptions {
  std::string task_directory;  // Such as "renders"; takes precedence over the sequence directory.
  std::vector<std::string> extensions;
  std::vector<std::string> conditions = {""};  // One subdirectory each: "clean", "smoke/1".
  bool stacks = true;  // If true, an .npy or .npz file may contain several frames.
  bool allow_missing = false;
  // If not empty, a sequence is a single file: the one with the most preferred stem, or else the
  // only file.
  StemPreference sequence_file_stems;
  // If true, files that match no frame are ignored, and --frame-order does not apply.
  bool is_mask = false;
  std::string glob;
  std::optional<FrameOrder> frame_order;

  bool has_file_per_sequence() const { return !sequence_file_stems.empty(); }
};

}  // namespace endoeval
