#include "server/leaderboard/ranking.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace endoeval {
namespace {

Draws ResampleMeans(const SequenceMatrix& values, uint64_t seed) {
  const Bootstrap bootstrap(values.weights, seed);
  Draws draws;
  for (const std::vector<double>& row : values.rows) draws.push_back(bootstrap.ResampleMeans(row));
  return draws;
}

// `draws` are the resampled means of metrics[0].
Draws ConvertToRanks(Draws draws, const std::vector<SequenceMatrix>& metrics, uint64_t seed) {
  ReplaceByRanks(draws);
  for (size_t metric = 1; metric < metrics.size(); ++metric) {
    Draws ranks = ResampleMeans(metrics[metric], seed);
    ReplaceByRanks(ranks);
    for (size_t i = 0; i < draws.size(); ++i)
      std::ranges::transform(draws[i], ranks[i], draws[i].begin(), std::plus());
  }
  if (metrics.size() > 1) ReplaceByRanks(draws);
  return draws;
}

}  // namespace

std::vector<int> ComputeSharedRanks(const std::vector<double>& scores) {
  std::vector<double> sorted = scores;
  std::ranges::sort(sorted);
  std::vector<int> ranks;
  ranks.reserve(scores.size());
  for (const double score : scores)
    ranks.push_back(
        static_cast<int>(1 + (std::ranges::lower_bound(sorted, score) - sorted.begin())));
  return ranks;
}

std::vector<double> ComputeMeanRanks(const std::vector<std::vector<double>>& scores) {
  std::vector<double> means(scores[0].size());
  for (const std::vector<double>& criterion : scores)
    std::ranges::transform(means, ComputeSharedRanks(criterion), means.begin(), std::plus());
  for (double& mean : means) mean /= static_cast<double>(scores.size());
  return means;
}

// A value and its entry index are packed into one 64-bit key, which a vectorised sort orders ten
// times faster than pairs. Values that agree to nine digits compare equal.
void ReplaceByRanks(Draws& draws) {
  constexpr uint64_t kEntryIndexMask = (uint64_t{1} << 20) - 1;
  const hwy::Sorter sort;
  // Each visit of an entry's row uses a whole cache line.
  constexpr size_t kBlockSize = 8;
  static_assert(kResampleCount % kBlockSize == 0);
  const size_t entry_count = draws.size();
  std::vector<uint64_t> keys(kBlockSize * entry_count);
  std::vector<std::array<double, kBlockSize>> ranks(entry_count);
  for (int first_draw = 0; first_draw < kResampleCount; first_draw += kBlockSize) {
    for (size_t i = 0; i < entry_count; ++i) {
      for (size_t draw = 0; draw < kBlockSize; ++draw) {
        const double value = draws[i][first_draw + draw];
        const auto bits = std::bit_cast<uint64_t>(value);
        keys[draw * entry_count + i] =
            ((value < 0 ? ~bits : bits | uint64_t{1} << 63) & ~kEntryIndexMask) | i;
      }
    }
    for (size_t draw = 0; draw < kBlockSize; ++draw) {
      uint64_t* order = keys.data() + draw * entry_count;
      sort(order, entry_count, hwy::SortAscending());
      for (size_t i = 0, first = 0; i < entry_count; ++i) {
        if ((order[i] ^ order[first]) > kEntryIndexMask) first = i;
        ranks[order[i] & kEntryIndexMask][draw] = static_cast<double>(first + 1);
      }
    }
    for (size_t i = 0; i < entry_count; ++i)
      std::ranges::copy(ranks[i], draws[i].begin() + first_draw);
  }
}

Draws ResampleRanks(const std::vector<SequenceMatrix>& metrics, uint64_t seed) {
  return ConvertToRanks(ResampleMeans(metrics[0], seed), metrics, seed);
}

Range ComputeRankInterval(std::vector<double> ranks) {
  const Range interval = ComputeConfidenceInterval(std::move(ranks));
  return {std::floor(interval.low), std::ceil(interval.high)};
}

PairTest TestPair(const std::vector<double>& first, const std::vector<double>& second) {
  std::vector<double> differences(first.size());
  std::ranges::transform(second, first, differences.begin(), std::minus());
  int net_win_count = 0;
  for (const double difference : differences)
    net_win_count += int{difference > 0} - int{difference < 0};
  return {ComputeWilcoxonPValue(differences), net_win_count};
}

size_t CountTestableLeads(size_t sequence_count, size_t lead_count) {
  const double min_p_value = std::exp2(1 - static_cast<double>(sequence_count));
  while (static_cast<double>(lead_count) * min_p_value >= kSignificanceLevel) --lead_count;
  return lead_count;
}

std::vector<RankStatistics> ComputeRankStatistics(const std::vector<SequenceMatrix>& metrics,
                                                  size_t tested_lead_count, uint64_t seed) {
  const auto& rows = metrics[0].rows;
  std::vector<RankStatistics> statistics(rows.size());
  Draws draws = ResampleMeans(metrics[0], seed);
  for (size_t i = 0; i < rows.size(); ++i)
    statistics[i].score = ComputeConfidenceInterval(draws[i]);
  draws = ConvertToRanks(std::move(draws), metrics, seed);
  for (size_t i = 0; i < rows.size(); ++i)
    statistics[i].rank = ComputeRankInterval(std::move(draws[i]));

  std::vector<double> p_values;
  for (size_t i = 0; i < tested_lead_count; ++i) {
    const PairTest test = TestPair(rows[i], rows[i + 1]);
    p_values.push_back(test.p_value);
    // One outlier can rank a mean above an entry that is better on almost every sequence.
    statistics[i].lead_is_real = test.net_win_count > 0;
  }
  const std::vector<double> adjusted = ApplyHolmCorrection(p_values);
  for (size_t i = 0; i < adjusted.size(); ++i) {
    if (adjusted[i] >= kSignificanceLevel) statistics[i].lead_is_real = false;
  }
  return statistics;
}

}  // namespace endoeval
