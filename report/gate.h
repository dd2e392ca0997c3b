// Decides whether the change of a metric is a regression.
#pragma once

#include <map>

#include "endoeval/v1/comparison.pb.h"
#include "report/runs.h"

namespace endoeval {

// The flags of the same names; docs/regression.md defines them.
struct GateOptions {
  // "psnr=0.05", "abs_rel=1%".
  std::vector<std::string> tolerances = {}, sequence_tolerances = {};
  std::optional<double> confidence = {};  // In percent.
};

// Returns the metrics without which `metric` misleads, and which are gated and shown with it. DERS
// falls when a model's clean error rises.
std::vector<std::string> ListCompanionMetrics(const std::string& metric);

class Gate {
 public:
  enum class Level { kOverall, kSequence, kCorruption };

  // Gates the baseline's ranking metric, the metrics in `options`, and their companions. Fails if
  // either side lacks one of them.
  static absl::StatusOr<Gate> Create(const RunSummary& baseline, const RunSummary& candidate,
                                     const GateOptions& options);

  // Sets `tolerance`, `noise_margin`, `regressed` and `gated` of `change` from its other fields.
  // `degradation` is change.change() with the sign for which positive means worse.
  void EvaluateChange(Level level, double degradation, v1::Comparison::Change& change) const;

  // Returns sentences that start with a space, or "" if there is one baseline run.
  std::string DescribeNoiseMargin() const;

  struct Tolerance {
    double absolute, relative;
  };
  using Tolerances = std::map<std::string, Tolerance>;  // By metric name.

 private:
  Tolerances tolerances_, sequence_tolerances_;
  int baseline_run_count_ = 1, candidate_run_count_ = 1;
  double confidence_ = 0;
  double noise_factor_ = 0, sequence_noise_factor_ = 0;  // In standard deviations.
};

}  // namespace endoeval
