// The files that endoeval-score writes beside its standard output.
#pragma once

#include "datasets/lockstep_scorer.h"
#include "report/table_flags.h"

namespace endoeval {

// What one run of the program has scored. Owns nothing.
struct ScoredPredictions {
  Reference& reference;
  std::span<const NamedPredictions> predictions;  // Each is named after its method.
  const std::vector<Method>& methods;
  const v1::Comparison* comparison;  // Null without a comparable baseline.
  bool has_table;                    // False for one result that is shown in detail.
};

struct OutputFileFlags {
  std::string results_directory, csv_path, report_path, image_directory;
  std::vector<std::string> frames;
  std::optional<int> worst_frame_count;

  void Declare(Command command);

  // Reports the errors that can be found before scoring.
  absl::Status Validate(const ReferenceIndex& index, FrameKind kind, const TableFlags& table) const;

  absl::Status WriteFiles(const ScoredPredictions& scored, const TableFlags& table) const;
};

}  // namespace endoeval
