// A second pass over scored files, for what results do not hold: pictures, trajectories and depth
// profiles. Its output shows the reference, so no server runs it.
#pragma once

#include <map>
#include <set>

#include "datasets/prediction_files.h"
#include "report/charts.h"
#include "report/frame_picture.h"

namespace endoeval {

// Does not own `files`.
struct DiagnosedMethod {
  std::string label;  // Empty if it is the only method.
  const PredictionFiles* files;
};

struct FramePicture {
  std::string condition;  // For robustness: the one with the largest error.
  Panel input, reference;
  std::vector<std::array<Panel, 2>> predictions;  // As DrawPrediction(), for each method.
};

struct FileDiagnosis {
  std::map<std::string, FramePicture> pictures;  // By "sequence/frame".
  std::vector<Figure> trajectories, depth_figures;
  std::vector<std::string> warnings;
};

// Draws the frames in `frame_names`, each "sequence/frame". `image_directory` is as for
// InputImages. REQUIRES: `methods` is not empty, and has been scored against `reference` in one
// frame order. Neither has been read since, unless it is a trajectory.
absl::StatusOr<FileDiagnosis> DiagnoseFiles(Reference& reference,
                                            const std::vector<DiagnosedMethod>& methods,
                                            const std::set<std::string>& frame_names,
                                            const std::string& image_directory);

}  // namespace endoeval
