// How much a ranking depends on the sequences and on the ranking method. For the organiser: the
// results derive from unrounded values of single sequences.
#pragma once

#include <array>

#include "server/leaderboard/ranking.h"

namespace endoeval {

struct RankDistribution {
  double median;
  Range interval;
  double first_fraction;  // Of the draws in which the rank is 1.
};

RankDistribution SummarizeRanks(std::vector<double> ranks);

struct PairComparison {
  size_t first, second;  // Entry indices, with first < second.
  PairTest test;
  double adjusted_p_value = 0;  // After Holm's correction over all pairs.
};

std::vector<PairComparison> CompareAllPairs(const SequenceMatrix& values);

// The mean and the median over sequences, the mean of the ranks on each sequence, and the number
// of entries that an entry beats in an uncorrected test.
inline constexpr std::array kRankingMethods = {"mean", "median", "mean rank", "significant wins"};

// Returns the entries' ranks under each of kRankingMethods. `pairs` is from CompareAllPairs().
std::vector<std::vector<int>> RankByEachMethod(const SequenceMatrix& values,
                                               const std::vector<PairComparison>& pairs);

// Returns Kendall's tau-b, or nullopt if either ranking has only ties.
std::optional<double> ComputeKendallTau(const std::vector<int>& a, const std::vector<int>& b);

}  // namespace endoeval
