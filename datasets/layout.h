// Detects a reference's layout from its paths. See "Reference layouts" in docs/inputs.md.
#pragma once

#include "datasets/frame_set.h"

namespace endoeval {

enum class LayoutKind { kChallenge, kRelease, kPlain };

// The directory of one sequence.
struct SequenceDirectory {
  std::string name;
  std::filesystem::path path;
  std::vector<std::string> labels;
};

// The sequences under a root directory, sorted by name.
struct Layout {
  LayoutKind kind = LayoutKind::kPlain;
  std::vector<SequenceDirectory> sequences;
  std::vector<std::string> warnings;

  // Adds "`text` 2 sequences: a, b", unless `names` is empty.
  void AddWarning(const std::string& text, const std::vector<std::string>& names);
};

// Lists source.path() and applies source.select(). The sequences of a plain layout are the
// directories that contain a file for which `is_frame` is true. A single file is a sequence whose
// path is that file.
absl::StatusOr<Layout> FindLayout(const ReferenceSource& source,
                                  absl::FunctionRef<bool(const std::string& name)> is_frame);

// Returns the direct children of `directory` that have one of `extensions`, sorted by last number
// and then by name. Each region's name is its path. Empty if `directory` does not exist.
absl::StatusOr<std::vector<FileRegion>> ListFrameFiles(const std::filesystem::path& directory,
                                                       const std::vector<std::string>& extensions);

// Returns a digest of the names, sizes and timestamps of all files under the paths of `source`,
// except for the file `excluded_path`.
absl::StatusOr<std::string> ComputeSourceFingerprint(const ReferenceSource& source,
                                                     const std::filesystem::path& excluded_path);

}  // namespace endoeval
