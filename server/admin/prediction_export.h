// Writes a submission's stored predictions as ordinary files.
#pragma once

#include "server/store/data_directory.h"

namespace endoeval {

// Writes the files of submission `id` under their submitted names, verifying each digest. Returns
// the options with which they were submitted. If a file is damaged or was garbage-collected,
// returns kDataLoss and removes `output_directory`.
// REQUIRES: `output_directory` does not exist.
absl::StatusOr<v1::PredictionOptions> ExportPredictions(
    DataDirectory& directory, int id, const std::filesystem::path& output_directory);

}  // namespace endoeval
