// DERS: Wang et al., arXiv:2409.16063. The columns are the depth metrics of each condition: the
// clean images, then each corruption at each severity.
#include <cmath>
#include <ranges>

#include "base/text.h"
#include "metrics/corruption_names.h"
#include "metrics/metric_factories.h"

namespace endoeval {
namespace {

struct DersTerms {
  double error = 0, accuracy = 0, robustness = 0, script_robustness = 0;

  bool IsDefined() const { return std::isfinite(error) && accuracy > 0; }
  double ComputeScore(double deviation) const { return error / accuracy * std::exp(-deviation); }
};

// `values` has the depth metrics of one corruption at severities 0 to kSeverityCount.
DersTerms ComputeDersTerms(std::span<const double> values) {
  constexpr double kAccuracyWeights[] = {0.5, 0.3, 0.2};
  DersTerms terms;
  for (int metric = 0; metric < kDepthTermCount; ++metric) {
    const double clean = values[metric];
    const auto corrupted =
        values.subspan(kDepthTermCount + metric) | std::views::stride(int{kDepthTermCount});
    double mean = 0, variance_about_clean = 0, variance = 0;
    for (const double value : corrupted) mean += value / kSeverityCount;
    for (const double value : corrupted) {
      variance_about_clean += std::pow(value - clean, 2) / kSeverityCount;
      variance += std::pow(value - mean, 2) / kSeverityCount;
    }
    if (metric < kBeyond1) {
      terms.error += clean > 0 ? mean / clean : NAN;
    } else {
      terms.accuracy += kAccuracyWeights[metric - kBeyond1] * (clean + kSeverityCount * mean) /
                        (1 + kSeverityCount);
    }
    terms.robustness += std::sqrt(variance_about_clean) / double{kDepthTermCount};
    terms.script_robustness += std::sqrt(variance) / double{kDepthTermCount};
  }
  return terms;
}

// The mean over all conditions but the first, which is the clean one.
double ComputeCorruptedAbsRel(std::span<const double> values) {
  const size_t corrupted_count = values.size() / kDepthTermCount - 1;
  double sum = 0;
  for (size_t i = 1; i <= corrupted_count; ++i)
    sum += values[i * kDepthTermCount + kAbsoluteRelative];
  return sum / static_cast<double>(corrupted_count);
}

std::vector<MetricDescriptor> MakeDescriptors() {
  using enum Direction;
  return {
      {"ders", "DERS", "", kLowerIsBetter, 3,
       "Depth Estimation Robustness Score as published, the mean over corruptions. Read it beside "
       "the two Abs Rel values.",
       1e-9, 4e-4, /*is_secret=*/false, /*is_nonlinear=*/true},
      {"ders_script", "DERS (script)", "", kLowerIsBetter, 3,
       "DERS as its authors' script computes it.", 1e-9, 4e-4, /*is_secret=*/false,
       /*is_nonlinear=*/true},
      {"clean_abs_rel", "Abs Rel, clean", "", kLowerIsBetter, 4, "Abs Rel on the clean images.",
       2e-7},
      {"corrupted_abs_rel", "Abs Rel, corrupted", "", kLowerIsBetter, 4,
       "Abs Rel, the mean over all corruptions and severities.", 2e-7},
  };
}

class RobustnessMetric final : public Metric {
 public:
  explicit RobustnessMetric(const ScoringOptions& options)
      : Metric(options, MakeDescriptors()), depth_metric_(CreateDepthMetric(options)) {}

  absl::StatusOr<std::vector<PairScore>> ScoreBatch(std::span<const FramePair> pairs,
                                                    const ExecutionContext& context,
                                                    WarningCounters& counters) const override {
    return depth_metric_->ScoreBatch(pairs, context, counters);
  }

  size_t GetColumnCount() const override {
    return kDepthTermCount * (1 + size_t{kSeverityCount} * options().settings.corruptions_size());
  }

  void ExportMetrics(std::span<const double> values, MetricMap& metrics) const override {
    metrics["clean_abs_rel"] = values[kAbsoluteRelative];
    metrics["corrupted_abs_rel"] = ComputeCorruptedAbsRel(values);
  }

  std::vector<std::string> ExportOverall(std::span<const double> values,
                                         v1::Result& result) const override {
    ExportMetrics(values, *result.mutable_metrics());
    for (const MetricDescriptor& descriptor : depth_metric_->descriptors())
      *result.add_severity_descriptions() = descriptor.ToProto();
    constexpr size_t kCorruptionColumnCount = size_t{kSeverityCount} * kDepthTermCount;
    std::vector<Values> scores;
    std::vector<std::string> undefined_names;
    for (const auto& [index, name] : std::views::enumerate(options().settings.corruptions())) {
      Values corruption_values(std::from_range, values.first(kDepthTermCount));
      corruption_values.append_range(
          values.subspan(kDepthTermCount + index * kCorruptionColumnCount, kCorruptionColumnCount));
      v1::Corruption& corruption = *result.add_corruptions();
      corruption.set_name(name);
      if (std::optional<Values> score = ExportCorruption(corruption_values, corruption)) {
        scores.push_back(*std::move(score));
      } else {
        undefined_names.push_back(name);
      }
    }
    Metric::ExportMetrics(ComputeColumnMeans(scores), *result.mutable_metrics());
    if (undefined_names.empty()) return {};
    return {"DERS is undefined and left out where a clean error or the accuracy is 0: " +
            JoinTruncated(undefined_names)};
  }

  std::vector<std::string> FormatWarnings(const WarningCounters& counters,
                                          int64_t frame_count) const override {
    return depth_metric_->FormatWarnings(counters, frame_count);
  }

 private:
  // Returns the two variants of DERS, if they are defined.
  std::optional<Values> ExportCorruption(std::span<const double> values,
                                         v1::Corruption& corruption) const {
    for (int level = 0; level <= kSeverityCount; ++level) {
      v1::Severity& severity = *corruption.add_severities();
      severity.set_level(level);
      depth_metric_->ExportMetrics(values.subspan(size_t{kDepthTermCount} * level),
                                   *severity.mutable_metrics());
    }
    const DersTerms terms = ComputeDersTerms(values);
    MetricMap& metrics = *corruption.mutable_metrics();
    metrics["corrupted_abs_rel"] = ComputeCorruptedAbsRel(values);
    metrics["accuracy"] = terms.accuracy;
    metrics["robustness"] = terms.robustness;
    if (std::isfinite(terms.error)) metrics["error"] = terms.error;
    if (!terms.IsDefined()) return std::nullopt;
    Values scores = {terms.ComputeScore(terms.robustness),
                     terms.ComputeScore(terms.script_robustness)};
    Metric::ExportMetrics(scores, metrics);
    return scores;
  }

  std::unique_ptr<Metric> depth_metric_;
};

}  // namespace

std::unique_ptr<Metric> CreateRobustnessMetric(const ScoringOptions& options) {
  return std::make_unique<RobustnessMetric>(options);
}

}  // namespace endoeval
