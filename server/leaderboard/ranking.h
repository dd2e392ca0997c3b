// Ranks and their uncertainty. Performs no access control; see access.h. Lower values are better.
#pragma once

#include <optional>
#include <vector>

#include "base/statistics.h"

namespace endoeval {

inline constexpr double kSignificanceLevel = 0.05;

// Returns the 1-based rank of each score; equal scores share the lowest rank.
std::vector<int> ComputeSharedRanks(const std::vector<double>& scores);

// `scores[k][i]` is the score of entry i on criterion k. Returns each entry's mean shared rank.
// REQUIRES: `scores` is not empty.
std::vector<double> ComputeMeanRanks(const std::vector<std::vector<double>>& scores);

// One metric's values: `rows[i][j]` is that of entry i on sequence j, which has `weights[j]`.
struct SequenceMatrix {
  std::vector<std::vector<double>> rows;
  std::vector<double> weights;
};

// `draws[i][d]` is a value of entry i in bootstrap draw d.
using Draws = std::vector<std::vector<double>>;

// Replaces each value by its shared rank within its draw.
void ReplaceByRanks(Draws& draws);

// Returns each entry's rank in each draw, by the mean of its ranks on `metrics`. The bootstrap
// resamples sequences, because the frames of a sequence are correlated.
Draws ResampleRanks(const std::vector<SequenceMatrix>& metrics, uint64_t seed);

// Returns the 95% interval of `ranks`, rounded outwards.
Range ComputeRankInterval(std::vector<double> ranks);

struct PairTest {
  double p_value;  // Of the two-sided Wilcoxon signed-rank test.
  // The number of sequences on which the first entry is better, less those on which it is worse.
  int net_win_count;
};

PairTest TestPair(const std::vector<double>& first, const std::vector<double>& second);

struct RankStatistics {
  Range score;
  Range rank;
  std::optional<bool> lead_is_real;  // Over the next row; unset if it was not tested.
};

// Returns the largest number of leads that can be tested together on `sequence_count` sequences, up
// to `lead_count`. With more, even a lead in every sequence would fail Holm's correction.
size_t CountTestableLeads(size_t sequence_count, size_t lead_count);

// The entries are sorted, best first. `score` and the tests, of the leads of the first
// `tested_lead_count` entries, are for metrics[0].
// REQUIRES: `tested_lead_count` is less than the number of entries.
std::vector<RankStatistics> ComputeRankStatistics(const std::vector<SequenceMatrix>& metrics,
                                                  size_t tested_lead_count, uint64_t seed);

}  // namespace endoeval
