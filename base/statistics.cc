#include "base/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <random>

namespace endoeval {

Bootstrap::Bootstrap(std::span<const double> weights, uint64_t seed)
    : resample_weights_(weights.size() * kResampleCount) {
  // The C++ standard specifies the engine's output, but not that of the distributions.
  std::mt19937_64 generator(seed);
  // Resamples are drawn in contiguous memory, and then transposed a cache line at a time.
  constexpr size_t kBlockSize = 8;
  static_assert(kResampleCount % kBlockSize == 0);
  const size_t sample_count = weights.size();
  std::vector<double> block(kBlockSize * sample_count);
  for (size_t first_resample = 0; first_resample < kResampleCount; first_resample += kBlockSize) {
    std::ranges::fill(block, 0);
    double total_weights[kBlockSize] = {};
    for (size_t row = 0; row < kBlockSize; ++row) {
      for (size_t i = 0; i < sample_count; ++i) {
        const size_t sample = generator() % sample_count;
        block[row * sample_count + sample] += weights[sample];
        total_weights[row] += weights[sample];
      }
    }
    for (size_t sample = 0; sample < sample_count; ++sample) {
      for (size_t row = 0; row < kBlockSize; ++row)
        resample_weights_[sample * kResampleCount + first_resample + row] =
            block[row * sample_count + sample] / total_weights[row];
    }
  }
}

std::vector<double> Bootstrap::ResampleMeans(std::span<const double> values) const {
  double means[kResampleCount] = {};
  for (size_t sample = 0; sample < values.size(); ++sample) {
    const double* sample_weights = &resample_weights_[sample * kResampleCount];
    for (int resample = 0; resample < kResampleCount; ++resample)
      means[resample] += sample_weights[resample] * values[sample];
  }
  return {std::begin(means), std::end(means)};
}

Range ComputeConfidenceInterval(std::vector<double> values) {
  // Returns the 2.5th percentile of `values` sorted by `compare`.
  const auto compute_percentile = [&](auto compare) {
    const double position = 0.025 * static_cast<double>(values.size() - 1);
    const auto lower_index = static_cast<ptrdiff_t>(position);
    const ptrdiff_t upper_index = std::min(lower_index + 1, std::ssize(values) - 1);
    std::partial_sort(values.begin(), values.begin() + upper_index + 1, values.end(), compare);
    return std::lerp(values[lower_index], values[upper_index],
                     position - static_cast<double>(lower_index));
  };
  return {compute_percentile(std::less()), compute_percentile(std::greater())};
}

double ComputeWilcoxonPValue(std::span<const double> differences) {
  std::vector<double> sorted;
  std::ranges::copy_if(differences, std::back_inserter(sorted), [](double d) { return d != 0; });
  std::ranges::sort(sorted, [](double a, double b) { return std::abs(a) < std::abs(b); });
  // Ranks are doubled, so that the mean ranks of ties are integers.
  std::vector<size_t> doubled_ranks;
  size_t positive_rank_sum = 0, total_rank_sum = 0;
  for (size_t first = 0, end = 0; first < sorted.size(); first = end) {
    while (end < sorted.size() && std::abs(sorted[end]) == std::abs(sorted[first])) ++end;
    for (size_t i = first; i < end; ++i) {
      doubled_ranks.push_back(first + end + 1);
      total_rank_sum += doubled_ranks.back();
      if (sorted[i] > 0) positive_rank_sum += doubled_ranks.back();
    }
  }
  const size_t statistic = std::min(positive_rank_sum, total_rank_sum - positive_rank_sum);
  if (doubled_ranks.size() > 50) {
    double variance = 0;
    for (const size_t rank : doubled_ranks) variance += std::pow(rank, 2) / 4;
    return std::erfc((static_cast<double>(total_rank_sum) / 2 - static_cast<double>(statistic)) /
                     std::sqrt(2 * variance));
  }
  // The number of sign assignments for each rank sum in [0, statistic].
  std::vector<double> assignment_counts(statistic + 1);
  assignment_counts[0] = 1;
  for (const size_t rank : doubled_ranks) {
    for (size_t sum = statistic; sum >= rank; --sum)
      assignment_counts[sum] += assignment_counts[sum - rank];
  }
  return std::min(1.0,
                  2 * std::accumulate(assignment_counts.begin(), assignment_counts.end(), 0.0) /
                      std::pow(2, doubled_ranks.size()));
}

double ComputePredictionFactor(int sample_count, int future_sample_count, double tail_probability) {
  const boost::math::students_t distribution(sample_count - 1);
  return quantile(complement(distribution, tail_probability)) *
         std::sqrt(1.0 / sample_count + 1.0 / future_sample_count);
}

std::vector<double> ApplyHolmCorrection(std::span<const double> p_values) {
  std::vector<size_t> order(p_values.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, [&](size_t a, size_t b) { return p_values[a] < p_values[b]; });
  std::vector<double> adjusted(p_values.size());
  double running_max = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    running_max = std::max(
        running_max, std::min(1.0, static_cast<double>(order.size() - i) * p_values[order[i]]));
    adjusted[order[i]] = running_max;
  }
  return adjusted;
}

}  // namespace endoeval
