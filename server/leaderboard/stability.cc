#include "server/leaderboard/stability.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace endoeval {
namespace {

double ComputeMedian(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

}  // namespace

RankDistribution SummarizeRanks(std::vector<double> ranks) {
  const double first_fraction =
      static_cast<double>(std::ranges::count(ranks, 1.0)) / static_cast<double>(ranks.size());
  return {ComputeMedian(ranks), ComputeRankInterval(std::move(ranks)), first_fraction};
}

std::vector<PairComparison> CompareAllPairs(const SequenceMatrix& values) {
  std::vector<PairComparison> pairs;
  std::vector<double> p_values;
  for (size_t first = 0; first < values.rows.size(); ++first) {
    for (size_t second = first + 1; second < values.rows.size(); ++second) {
      pairs.push_back({first, second, TestPair(values.rows[first], values.rows[second])});
      p_values.push_back(pairs.back().test.p_value);
    }
  }
  const std::vector<double> adjusted = ApplyHolmCorrection(p_values);
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i].adjusted_p_value = adjusted[i];
  return pairs;
}

std::vector<std::vector<int>> RankByEachMethod(const SequenceMatrix& values,
                                               const std::vector<PairComparison>& pairs) {
  std::vector<double> weighted_sums, medians, negated_win_counts(values.rows.size());
  std::vector<std::vector<double>> columns(values.weights.size());
  for (const std::vector<double>& row : values.rows) {
    weighted_sums.push_back(
        std::inner_product(row.begin(), row.end(), values.weights.begin(), 0.0));
    medians.push_back(ComputeMedian(row));
    for (size_t sequence = 0; sequence < row.size(); ++sequence)
      columns[sequence].push_back(row[sequence]);
  }
  for (const PairComparison& pair : pairs) {
    if (pair.test.p_value < kSignificanceLevel && pair.test.net_win_count != 0)
      --negated_win_counts[pair.test.net_win_count > 0 ? pair.first : pair.second];
  }
  return {ComputeSharedRanks(weighted_sums), ComputeSharedRanks(medians),
          ComputeSharedRanks(ComputeMeanRanks(columns)), ComputeSharedRanks(negated_win_counts)};
}

std::optional<double> ComputeKendallTau(const std::vector<int>& a, const std::vector<int>& b) {
  double net_concordant_count = 0, untied_count_a = 0, untied_count_b = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double order_a = std::clamp(a[i] - a[j], -1, 1),
                   order_b = std::clamp(b[i] - b[j], -1, 1);
      net_concordant_count += order_a * order_b;
      untied_count_a += std::abs(order_a);
      untied_count_b += std::abs(order_b);
    }
  }
  if (untied_count_a == 0 || untied_count_b == 0) return std::nullopt;
  return net_concordant_count / std::sqrt(untied_count_a * untied_count_b);
}

}  // namespace endoeval
