// The JSON metadata of the iMED release.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "base/status.h"

namespace endoeval {

// Caches each session_metadata.json after the first read. Not thread-safe.
class ReleaseLabeler {
 public:
  ReleaseLabeler();
  ~ReleaseLabeler();

  // Returns the "label=value" strings of the sequence in `directory`, including a `task` label for
  // each task subset that contains it.
  absl::StatusOr<std::vector<std::string>> ReadLabels(const std::filesystem::path& directory);

 private:
  struct Sessions;
  std::unique_ptr<Sessions> sessions_;
};

// A sequence's relative_poses.json.
struct PoseMetadata {
  bool is_static = false;
  std::filesystem::path trajectory_path;
  std::optional<std::pair<double, double>> valid_frame_range;  // Inclusive.
};

// Returns nullopt if `directory` has no relative_poses.json, or the file has no pose_type.
absl::StatusOr<std::optional<PoseMetadata>> ReadPoseMetadata(
    const std::filesystem::path& directory);

// Returns pixels_undistorted from `root`/dataset_metadata.json; false if it is absent.
absl::StatusOr<bool> ArePixelsUndistorted(const std::filesystem::path& root);

}  // namespace endoeval
