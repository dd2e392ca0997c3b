// Opens matched files and provides per-frame access.
#pragma once

#include "datasets/file_matcher.h"
#include "io/frame_file.h"

namespace endoeval {

// One frame of an open file. Errors are prefixed with `name`.
struct FrameRef {
  std::string name;
  std::shared_ptr<FrameFile> file;
  int index = 0;

  absl::StatusOr<TensorView> Read(Arena& arena) const {
    return AnnotateStatus(name, file->Read(index, arena));
  }
};

// Reads the header of a matched file, and verifies its frame count if it is a stack.
FrameFileOr OpenMatchedFile(const FileRegion& region, const MatchedFile& matched, Content content);

// Calls check(i) in parallel for each i in [0, count), and combines all input errors into one
// status. Any other error is returned alone. REQUIRES: `check` is thread-safe.
absl::Status ValidateInParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> check);

// Opens the masks in `tree` that match the frames of `reference`, and returns one for each frame.
absl::StatusOr<std::vector<FrameRef>> OpenMasks(const FileTree& tree,
                                                const ReferenceIndex& reference);

}  // namespace endoeval
