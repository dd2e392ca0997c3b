#include "server/leaderboard/overall_ranking.h"

#include <algorithm>
#include <ranges>

namespace endoeval {

void AddOverallRanking(const std::map<std::string, std::string>& affiliations,
                       RankedChallenge& ranked) {
  std::map<std::string_view, v1::Challenge::Standing> rows;
  for (const auto& [task, standings] : ranked.standings) {
    for (const StandingsRow& row : standings->ranked)
      (*rows[row.submission.team()].mutable_task_ranks())[task] = row.rank;
  }
  std::vector<double> mean_ranks;
  for (const auto& [team, row] : rows) {
    size_t rank_sum = (ranked.standings.size() - row.task_ranks().size()) * rows.size();
    for (const auto& [task, rank] : row.task_ranks()) rank_sum += rank;
    mean_ranks.push_back(static_cast<double>(rank_sum) /
                         static_cast<double>(ranked.standings.size()));
  }
  const std::vector<int> ranks = ComputeSharedRanks(mean_ranks);
  auto& overall = *ranked.challenge.mutable_overall();
  for (auto& [team, row] : rows) {
    row.set_team(std::string(team));
    if (const auto found = affiliations.find(row.team()); found != affiliations.end())
      row.set_affiliation(found->second);
    row.set_mean_rank(mean_ranks[overall.size()]);
    row.set_rank(ranks[overall.size()]);
    *overall.Add() = std::move(row);
  }
  std::stable_sort(overall.pointer_begin(), overall.pointer_end(),
                   [](const auto* a, const auto* b) { return a->rank() < b->rank(); });
}

Draws ResampleOverallRanks(const RankedChallenge& ranked) {
  const auto& overall = ranked.challenge.overall();
  std::map<std::string, size_t> row_indices;
  for (const v1::Challenge::Standing& row : overall)
    row_indices.emplace(row.team(), row_indices.size());
  // The sums of the task ranks, each relative to the last rank, which a missing task has.
  Draws sums(overall.size(), std::vector<double>(kResampleCount));
  for (const auto& [task, standings] : ranked.standings) {
    if (standings->ranked.empty()) continue;
    const absl::StatusOr<std::vector<SequenceMatrix>> metrics = CollectSequenceValues(*standings);
    const Draws ranks =
        metrics.ok() ? ResampleRanks(*metrics, standings->benchmark.rules().seed()) : Draws();
    for (const auto& [i, row] : std::views::enumerate(standings->ranked)) {
      std::vector<double>& sum = sums[row_indices[row.submission.team()]];
      for (int draw = 0; draw < kResampleCount; ++draw)
        sum[draw] += (metrics.ok() ? ranks[i][draw] : row.rank) - overall.size();
    }
  }
  ReplaceByRanks(sums);
  return sums;
}

}  // namespace endoeval
