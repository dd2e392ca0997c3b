// Computes reference poses from marker cubes with the five stages of the iMED paper.
#pragma once

#include <array>
#include <filesystem>

#include "base/parallel.h"

namespace endoeval {

struct TrackOptions {
  std::filesystem::path sequence_directory, output_directory;
  // Contains the YAML files. If empty, the sequence's K.txt or else the release's calibration is
  // used.
  std::filesystem::path calibration_directory;
  std::string dictionary;
  double marker_mm = 5.7, baseline_mm = 4.1;
};

// A frame with a pose, for plotting.
struct TrackPoint {
  double frame;
  std::array<double, 3> position;  // Of Endoscope 2, in Endoscope 1's coordinate frame.
  double uncertainty_mm;
  bool is_measured;
};

struct TrackReport {
  std::string summary;
  std::vector<TrackPoint> points;
};

// Writes rig_pose.txt, pose.txt, K.txt and frames.csv to options.output_directory. Fails without
// writing if any of them exists, or if fewer than half of the frames were measured.
absl::StatusOr<TrackReport> TrackSequence(const TrackOptions& options, const Progress& progress);

}  // namespace endoeval
