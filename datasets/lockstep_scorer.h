// Scores several sets of predictions in one pass over their reference.
#pragma once

#include "datasets/file_scorer.h"

namespace endoeval {

struct NamedPredictions {
  std::string name;  // Prefixes its input errors if there are several sets.
  PredictionFiles files;
};

// Returns the outcome that FileScorer gives for each of `predictions`. Each reference frame is read
// and prepared once, and stays in memory until every set has been scored against it.
// REQUIRES: `predictions` is not empty, and was matched with the index of `reference` and opened.
absl::StatusOr<std::vector<Outcome>> ScoreInLockstep(Reference& reference,
                                                     std::span<const NamedPredictions> predictions,
                                                     Backend& backend,
                                                     const Progress& progress = nullptr);

}  // namespace endoeval
