// The seven depth metrics. Their columns are in the order of DepthTerm.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.h"
#include "metrics/diagnosis.h"
#include "metrics/metric_factories.h"

namespace endoeval {
namespace {

// True if one ratio of width to height exceeds the other by more than a third.
bool DoAspectRatiosDiffer(Size a, Size b) {
  const int64_t x = int64_t{a.width} * b.height, y = int64_t{b.width} * a.height;
  return 3 * std::max(x, y) > 4 * std::min(x, y);
}

// The correlation of the sampled logarithms reveals inverse depth, and their offset a wrong unit.
void DiagnoseDepth(const DepthPair& pair, const DepthOptions& options, WarningCounters& counters) {
  const Size size = pair.reference.depth.size, prediction_size = pair.prediction.size;
  double n = 0, sum_g = 0, sum_p = 0, sum_gg = 0, sum_pp = 0, sum_gp = 0;
  for (const size_t pixel : SamplePixels(size)) {
    const size_t x = pixel % size.width * prediction_size.width / size.width;
    const size_t y = pixel / size.width * prediction_size.height / size.height;
    const double g = std::log(pair.reference.depth.data[pixel]);
    const double p = std::log(pair.prediction.data[y * prediction_size.width + x]) *
                     (options.is_inverse ? -1.0 : 1.0);
    if (!std::isfinite(g) || !std::isfinite(p)) continue;
    n += 1;
    sum_g += g;
    sum_p += p;
    sum_gg += g * g;
    sum_pp += p * p;
    sum_gp += g * p;
  }
  if (n < 16) return;
  const double deviations = std::sqrt((n * sum_gg - sum_g * sum_g) * (n * sum_pp - sum_p * sum_p));
  counters.Add("inverted", n * sum_gp - sum_g * sum_p < -0.5 * deviations - 1e-3);
  if (options.alignment != Alignment::kNone) return;
  const double decades = (sum_p - sum_g) / n / std::numbers::ln10;
  counters.Add("too_large", std::abs(decades - 3) < 0.5);
  counters.Add("too_small", std::abs(decades + 3) < 0.5);
}

std::vector<MetricDescriptor> MakeDescriptors(const std::string& unit) {
  using enum Direction;
  const int decimals = unit == "mm" ? 3 : 6;
  return {
      {"abs_rel", "Abs Rel", "", kLowerIsBetter, 4,
       "Mean of |p - g| / g, for prediction p and reference g.", 2e-7},
      {"sq_rel", "Sq Rel", unit, kLowerIsBetter, decimals, "Mean of (p - g)^2 / g."},
      {"rmse", "RMSE", unit, kLowerIsBetter, decimals, "Root mean square of p - g."},
      {"rmse_log", "RMSE log", "", kLowerIsBetter, 4, "Root mean square of ln p - ln g.", 2e-7},
      {"a1", "δ<1.25", "", kHigherIsBetter, 4, "Fraction of pixels with max(p/g, g/p) below 1.25.",
       1e-4, 0},
      {"a2", "δ<1.25²", "", kHigherIsBetter, 4,
       "Fraction of pixels with max(p/g, g/p) below 1.25^2.", 1e-4, 0},
      {"a3", "δ<1.25³", "", kHigherIsBetter, 4,
       "Fraction of pixels with max(p/g, g/p) below 1.25^3.", 1e-4, 0},
  };
}

Values ComputeValues(const DepthSums& sums, int64_t valid_pixel_count) {
  Values values;
  for (int term = 0; term < kDepthTermCount; ++term) {
    const double mean = sums.terms[term] / static_cast<double>(valid_pixel_count);
    const bool is_root = term == kSquared || term == kSquaredLog;
    values.push_back(is_root ? std::sqrt(mean) : (term >= kBeyond1 ? 1 - mean : mean));
  }
  return values;
}

class DepthMetric final : public Metric {
 public:
  explicit DepthMetric(const ScoringOptions& options)
      : Metric(options, MakeDescriptors(options.settings.unit())) {}

  absl::StatusOr<std::vector<PairScore>> ScoreBatch(std::span<const FramePair> pairs,
                                                    const ExecutionContext& context,
                                                    WarningCounters& counters) const override {
    const DepthOptions depth_options = options().GetDepthOptions();
    const auto depth_pairs =
        pairs | std::views::transform(&FramePair::GetDepthPair) | std::ranges::to<std::vector>();
    ASSIGN_OR_RETURN(const std::vector<DepthSums> batch_sums,
                     ComputeDepthSums(depth_pairs, depth_options, context));
    std::vector<PairScore> scores;
    for (const auto& [pair, depth_pair, sums] : std::views::zip(pairs, depth_pairs, batch_sums)) {
      counters.Add("limited", sums.limited_count);
      counters.Add("stretched",
                   DoAspectRatiosDiffer(depth_pair.prediction.size, pair.reference.size));
      if (pair.diagnosis != Diagnosis::kNone) {
        counters.Add("sparse", IsSparse(pair.reference));
        DiagnoseDepth(depth_pair, depth_options, counters);
      }
      scores.push_back({ComputeValues(sums, pair.reference.valid_count)});
    }
    return scores;
  }

  std::vector<std::string> FormatWarnings(const WarningCounters& counters,
                                          int64_t frame_count) const override {
    std::vector<std::string> warnings;
    if (const int64_t count = counters.Get("limited"); count > 0) {
      warnings.push_back(absl::StrCat(
          "changed ", FormatCount(count, "predicted value"), " that were NaN or outside ",
          options().settings.align() == "scale-shift" ? "-1e9" : "1e-9",
          " to 1e9; an invalid value is scored as a wrong depth, never skipped"));
    }
    if (const int64_t count = counters.Get("stretched"); count > 0) {
      warnings.push_back(
          absl::StrCat("stretched ", FormatCount(count, "prediction"),
                       " whose aspect ratio differs from the reference's by more than a third; if "
                       "the method saw a part of the frame, the reference needs ",
                       options().FormatOption("crop")));
    }
    const auto warn_if_frequent = [&](const char* counter, const auto&... pieces) {
      if (2 * counters.Get(counter) > frame_count) warnings.push_back(absl::StrCat(pieces...));
    };
    const bool is_inverse = options().prediction.inverse_depth();
    warn_if_frequent(
        "inverted",
        is_inverse ? "the predictions increase with depth, so they do not look like inverse depth; "
                     "try without "
                   : "the predictions decrease with depth, so they look like inverse depth; try ",
        options().FormatOption("inverse_depth"));
    warn_if_frequent("too_large",
                     "the predicted depths are about 1000 times the reference's; if the unit is "
                     "wrong, multiply ",
                     options().FormatOption("scale"), is_inverse ? " by 1000" : " by 0.001");
    warn_if_frequent(
        "too_small",
        "the predicted depths are about 1/1000 of the reference's; if the unit is wrong, multiply ",
        options().FormatOption("scale"), is_inverse ? " by 0.001" : " by 1000");
    warn_if_frequent(
        "sparse",
        "the masks and the valid range leave under 1% of the pixels in most frames; check ",
        options().FormatOption("mask"), " against ", options().FormatOption("exclude_mask"),
        ", and ", options().FormatOption("reference_scale"));
    return warnings;
  }
};

}  // namespace

std::unique_ptr<Metric> CreateDepthMetric(const ScoringOptions& options) {
  return std::make_unique<DepthMetric>(options);
}

}  // namespace endoeval
