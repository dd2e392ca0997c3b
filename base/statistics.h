// Resampling and paired tests, for leaderboards and for comparisons.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace endoeval {

inline constexpr int kResampleCount = 1000;

// With fewer samples, the bounds of an interval are close to individual sample values, and a
// Wilcoxon test cannot reach p < 0.05.
inline constexpr size_t kMinSampleCount = 6;

// kResampleCount resamples, with replacement, of weights.size() samples. Applying the same
// resamples to several vectors of values keeps them paired. The resamples depend only on `seed`, on
// any machine. Thread-safe.
class Bootstrap {
 public:
  Bootstrap(std::span<const double> weights, uint64_t seed);

  // Returns the weighted mean of `values` in each resample.
  // REQUIRES: values.size() == weights.size().
  std::vector<double> ResampleMeans(std::span<const double> values) const;

 private:
  // The normalised weight of each sample in each resample, at [sample * kResampleCount + resample].
  std::vector<double> resample_weights_;
};

struct Range {
  double low, high;
};

// Returns the 2.5th and 97.5th percentiles, interpolated as by numpy.percentile.
// REQUIRES: `values` is not empty.
Range ComputeConfidenceInterval(std::vector<double> values);

// Returns the two-sided p-value of Wilcoxon's signed-rank test, ignoring zeros. Uses the exact
// distribution, ties included, for up to 50 differences, and the normal approximation for more.
double ComputeWilcoxonPValue(std::span<const double> differences);

// Returns the half-width of a one-sided prediction interval, in sample standard deviations: the
// mean of `future_sample_count` further normal samples exceeds it with `tail_probability`.
// REQUIRES: sample_count >= 2, future_sample_count >= 1, and 0 < tail_probability < 1.
double ComputePredictionFactor(int sample_count, int future_sample_count, double tail_probability);

// Returns Holm's step-down adjustment of the family `p_values`.
std::vector<double> ApplyHolmCorrection(std::span<const double> p_values);

}  // namespace endoeval
