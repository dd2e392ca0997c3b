#include "report/gate.h"

#include <cmath>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/statistics.h"
#include "base/text.h"

namespace endoeval {
namespace {

constexpr double kDefaultConfidence = 99;

absl::StatusOr<Gate::Tolerances> ParseTolerances(const char* flag,
                                                 const std::vector<std::string>& values) {
  Gate::Tolerances tolerances;
  for (const std::string& text : values) {
    auto [name, amount] =
        std::pair<std::string, absl::string_view>(absl::StrSplit(text, absl::MaxSplits('=', 1)));
    const bool is_percentage = absl::ConsumeSuffix(&amount, "%");
    double value = 0;
    if (!absl::SimpleAtod(amount, &value) || !(value >= 0) || std::isinf(value))
      return MakeInputError(flag, ": expected METRIC=0.002 or METRIC=1%, got ", text);
    tolerances[name] = is_percentage ? Gate::Tolerance{0, value / 100} : Gate::Tolerance{value, 0};
  }
  return tolerances;
}

// Adds the tolerance between back ends, unless `name` has a tolerance or no description.
void AddDefaultTolerance(const v1::Result& base, const std::string& name,
                         Gate::Tolerances& tolerances) {
  const v1::Metric* metric = FindMetric(base.metric_descriptions(), name);
  if (metric == nullptr) return;
  // A held-out benchmark's values are rounded, so arbitrarily small noise can change them by one
  // unit in the last decimal.
  const double rounding_step =
      base.sequences().empty() ? 1.01 * std::pow(10, -metric->decimals()) : 0;
  tolerances.try_emplace(name, metric->absolute_tolerance() + rounding_step,
                         metric->relative_tolerance());
}

// Fails unless each metric of `tolerances` is in `base_rows` and in `rows`.
template <class Rows>
absl::Status CheckMetricsPresent(const Gate::Tolerances& tolerances, const MetricList& descriptions,
                                 const Rows& base_rows, const Rows& rows, const char* location) {
  const MetricList present =
      FilterPresentMetrics(FilterPresentMetrics(descriptions, base_rows), rows);
  for (const std::string& name : tolerances | std::views::keys) {
    if (FindMetric(present, name) != nullptr) continue;
    return MakeInputError("cannot gate on '", name, "': the metrics present in ", location, " are ",
                          JoinMetricNames(present));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> ListCompanionMetrics(const std::string& metric) {
  if (metric != "ders" && metric != "ders_script") return {};
  return {"clean_abs_rel", "corrupted_abs_rel"};
}

absl::StatusOr<Gate> Gate::Create(const RunSummary& baseline, const RunSummary& candidate,
                                  const GateOptions& options) {
  const v1::Result &base = baseline.mean, &result = candidate.mean;
  Gate gate;
  ASSIGN_OR_RETURN(gate.tolerances_, ParseTolerances("--tolerance", options.tolerances));
  ASSIGN_OR_RETURN(gate.sequence_tolerances_,
                   ParseTolerances("--sequence-tolerance", options.sequence_tolerances));
  AddDefaultTolerance(base, base.rank_by(), gate.tolerances_);
  for (const auto& [name, tolerance] : Tolerances(gate.tolerances_)) {
    for (const std::string& companion : ListCompanionMetrics(name))
      AddDefaultTolerance(base, companion, gate.tolerances_);
  }
  if (gate.tolerances_.empty())
    return MakeInputError("the baseline has no ranking metric to gate on; pass --tolerance");
  RETURN_IF_ERROR(CheckMetricsPresent(gate.tolerances_, base.metric_descriptions(),
                                      std::span(&base, 1), std::span(&result, 1), "all results"));
  RETURN_IF_ERROR(AnnotateStatus(
      "--sequence-tolerance",
      CheckMetricsPresent(gate.sequence_tolerances_, base.metric_descriptions(), base.sequences(),
                          result.sequences(), "the results' sequences")));

  gate.baseline_run_count_ = baseline.run_count;
  gate.candidate_run_count_ = candidate.run_count;
  gate.confidence_ = options.confidence.value_or(kDefaultConfidence);
  if (!(gate.confidence_ >= 50 && gate.confidence_ < 100))
    return MakeInputError("--confidence must be a percentage in [50, 100), got ", gate.confidence_);
  if (baseline.run_count < 2) return gate;
  const double tail_probability = 1 - gate.confidence_ / 100;
  gate.noise_factor_ =
      ComputePredictionFactor(baseline.run_count, candidate.run_count, tail_probability);
  // Bonferroni's correction, without which false alarms would grow with the number of sequences.
  gate.sequence_noise_factor_ =
      ComputePredictionFactor(baseline.run_count, candidate.run_count,
                              tail_probability / std::max(1, base.sequences_size()));
  return gate;
}

void Gate::EvaluateChange(Level level, double degradation, v1::Comparison::Change& change) const {
  const bool is_gated_sequence =
      level == Level::kSequence && sequence_tolerances_.contains(change.name());
  const Tolerances& tolerances = is_gated_sequence ? sequence_tolerances_ : tolerances_;
  const auto tolerance = tolerances.find(change.name());
  if (tolerance == tolerances.end()) return;
  change.set_gated(level == Level::kOverall || is_gated_sequence);
  change.set_tolerance(tolerance->second.absolute +
                       tolerance->second.relative * std::abs(change.base()));
  if (change.has_standard_deviation()) {
    change.set_noise_margin(change.standard_deviation() *
                            (level == Level::kSequence ? sequence_noise_factor_ : noise_factor_));
  }
  change.set_regressed(!(degradation <= std::max(change.tolerance(), change.noise_margin())));
}

std::string Gate::DescribeNoiseMargin() const {
  if (baseline_run_count_ < 2) return "";
  return absl::StrCat(
      " Base is the mean ± standard deviation of ", baseline_run_count_,
      " runs. The noise margin is their one-sided ", confidence_,
      "% prediction interval for the mean of ", FormatCount(candidate_run_count_, "new run"),
      absl::StrFormat(" (%.1f standard deviations)", noise_factor_),
      sequence_tolerances_.empty() ? "" : ", widened to hold for all sequences jointly",
      ". A value fails if it is worse by more than both that and its tolerance.");
}

}  // namespace endoeval
