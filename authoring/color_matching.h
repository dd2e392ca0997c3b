// Removes the photometric difference between the endoscopes: "Matching colours" in
// docs/authoring.md.
#pragma once

#include "base/parallel.h"
#include "datasets/layout.h"

namespace endoeval {

// Writes the views reference in `source` to `output_directory`, in the challenge's layout, with
// each channel's mean and standard deviation matched to Endoscope 2's. Writes the constants to
// colors.csv last, and returns them as a table. `progress` counts sequences.
absl::StatusOr<std::string> MatchColors(const ReferenceSource& source,
                                        const std::filesystem::path& output_directory,
                                        const Progress& progress);

}  // namespace endoeval
