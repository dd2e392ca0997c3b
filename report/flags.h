// Flags and output shared by `endoeval submit` and `endoeval-score`.
#pragma once

#include "base/command.h"
#include "report/gate.h"

namespace endoeval {

struct PredictionFlags {
  std::string kind = "depth";
  std::optional<double> scale;
  bool allow_missing = false;
  std::string glob, frame_order, pose_convention, quaternion_order, image_size;

  void Declare(Command command);
  v1::PredictionOptions ToProto() const;
};

// The output format of a result or comparison, and the regression gate.
struct OutputFlags {
  bool json = false;
  std::string format = "table";
  GateOptions gate = {};

  // `further_formats` are values of --format that a comparison does not have.
  void Declare(Command command, const std::vector<std::string>& further_formats = {});

  // Fails if a flag of the gate is set without a baseline, so that a requested regression check is
  // never skipped silently. The same holds for --format, unless it applies to a table of methods.
  absl::Status CheckBaselineRequirement(bool has_baseline, bool has_table = false) const;

  // Prints `result` or, if there are `baselines`, the comparison, and fails on a regression. With
  // --json, stdout always receives the result and the comparison goes to stderr.
  absl::Status PrintResult(const v1::Result& result,
                           std::span<const v1::Result> baselines = {}) const;

  // Prints the comparison, and fails on a regression. If `candidate_json` is not empty, stdout
  // receives that, and the comparison goes to stderr.
  absl::Status PrintComparison(std::span<const v1::Result> baselines,
                               std::span<const v1::Result> candidates,
                               const std::string& candidate_json = "") const;
};

// Reads a result that was printed with --json.
absl::StatusOr<v1::Result> ReadResult(const std::string& path);

}  // namespace endoeval
