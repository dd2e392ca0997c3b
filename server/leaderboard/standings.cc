#include "server/leaderboard/standings.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "scoring/aggregation.h"
#include "server/common/data_loss.h"

namespace endoeval {
namespace {

absl::StatusOr<SubmissionScore> ComputeSubmissionScore(Sql& sql, const Standings& standings, int id,
                                                       const Scope& scope) {
  const LoadedBenchmark& benchmark = standings.benchmark;
  const std::optional<Outcome> outcome =
      store::FindResult(sql, id, benchmark.row.reference_version.id, /*include_frames=*/false);
  if (!outcome) return MakeDamagedResultError(id);
  ASSIGN_OR_RETURN(const v1::Result scoped_result,
                   ComputeResultInScope(benchmark, *outcome, scope));
  v1::Result redacted = RedactResult(benchmark, *outcome, scoped_result, /*is_owner=*/false);
  SubmissionScore score;
  for (const v1::Metric& metric : standings.ranking_metrics) {
    const std::string& name = metric.name();
    score.scores.push_back(redacted.metrics().contains(name)
                               ? GetSign(metric) * redacted.metrics().at(name)
                               : INFINITY);
    score.sequence_values.emplace_back();
    score.weights.emplace_back();
    auto values = outcome->sequences().begin();
    for (const v1::Sequence& sequence : scoped_result.sequences()) {
      while (values->name() != sequence.name()) ++values;  // Both lists have the same order.
      if (!sequence.metrics().contains(name)) continue;
      score.sequence_values.back().push_back(GetSign(metric) * sequence.metrics().at(name));
      score.weights.back().push_back(GetSequenceWeight(*values, scoped_result.settings()));
    }
  }
  score.redacted.mutable_metrics()->swap(*redacted.mutable_metrics());
  score.redacted.mutable_corruptions()->Swap(redacted.mutable_corruptions());
  for (v1::Corruption& corruption : *score.redacted.mutable_corruptions())
    corruption.clear_severities();
  return score;
}

struct Candidate {
  const store::Submission* submission;
  std::shared_ptr<const SubmissionScore> score;
  std::shared_ptr<const SubmissionScore> selection_score;  // Decides among a team's entries.
};

// Returns the mean rank of each of `items` on the scores of get_score(item).
std::vector<double> RankOnAllMetrics(const auto& items, auto get_score) {
  std::vector<std::vector<double>> scores(std::invoke(get_score, items[0])->scores.size());
  for (const auto& item : items) {
    for (size_t metric = 0; metric < scores.size(); ++metric)
      scores[metric].push_back(std::invoke(get_score, item)->scores[metric]);
  }
  return ComputeMeanRanks(scores);
}

// Returns the team's final selection in the final standings. Otherwise returns the candidate with
// the best mean rank among `candidates`, then the best first metric, then the earliest.
const Candidate& SelectCandidate(const std::vector<Candidate>& candidates, const Scope& scope) {
  if (candidates.size() == 1) return candidates[0];
  const std::vector<double> mean_ranks = RankOnAllMetrics(candidates, &Candidate::selection_score);
  return *std::ranges::min_element(candidates, {}, [&](const Candidate& candidate) {
    return std::tuple(!(scope.is_final && candidate.submission->proto.final()),
                      mean_ranks[&candidate - candidates.data()],
                      candidate.selection_score->scores[0]);
  });
}

void SortRows(std::vector<StandingsRow>& rows) {
  std::ranges::sort(rows, {}, [](const StandingsRow& row) {
    return std::pair(row.rank > 0 ? row.rank : row.score->scores[0], row.submission.id());
  });
}

void RankRows(std::vector<StandingsRow>& rows) {
  if (rows.empty()) return;
  const std::vector<double> mean_ranks = RankOnAllMetrics(rows, &StandingsRow::score);
  const std::vector<int> ranks = ComputeSharedRanks(mean_ranks);
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].rank = ranks[i];
    rows[i].mean_rank = mean_ranks[i];
  }
  SortRows(rows);
}

void UpdateRecords(const Candidate& candidate, Standings& standings) {
  const double sign = GetSign(standings.ranking_metrics[0]), score = candidate.score->scores[0];
  if (!(score < (standings.records.empty() ? INFINITY : sign * standings.records.back().value())))
    return;
  v1::Leaderboard::Record& record = standings.records.emplace_back();
  *record.mutable_submitted() = candidate.submission->proto.submitted();
  record.set_value(sign * score);
  record.set_team(candidate.submission->proto.team());
}

}  // namespace

absl::StatusOr<Standings> ComputeStandings(Sql& sql, const LoadedBenchmark& benchmark,
                                           const Scope& scope, ScoreCache& cache) {
  Standings standings{benchmark, scope};
  ASSIGN_OR_RETURN(standings.redacted_benchmark, RedactBenchmark(benchmark));
  if (WithholdsScores(benchmark, scope)) return standings;
  const auto& metrics = standings.redacted_benchmark.metrics();
  for (const std::string& name : ListRankingMetrics(benchmark.rules())) {
    const auto metric = std::ranges::find(metrics, name, &v1::Metric::name);
    if (metric == metrics.end()) return MakeInternalError("the ranking metric is unknown");
    standings.ranking_metrics.push_back(*metric);
  }
  const std::string fingerprint =
      absl::StrCat(benchmark.row.reference_version.id, " ", benchmark.rules().SerializeAsString());
  if (std::exchange(cache.fingerprint, fingerprint) != fingerprint) cache.scores.clear();
  const auto get_score =
      [&](int id, bool is_final) -> absl::StatusOr<std::shared_ptr<const SubmissionScore>> {
    std::shared_ptr<const SubmissionScore>& cached = cache.scores[{id, is_final}];
    if (cached) return cached;
    // A team's default entry for the final standings is selected on all public sequences,
    // regardless of the filter.
    ASSIGN_OR_RETURN(
        SubmissionScore score,
        ComputeSubmissionScore(sql, standings, id, is_final == scope.is_final ? scope : Scope()));
    return cached = std::make_shared<const SubmissionScore>(std::move(score));
  };

  // The candidates for each row, keyed by its list, its team and, for a baseline, its method.
  std::map<std::tuple<std::vector<StandingsRow>*, int64_t, std::string>, std::vector<Candidate>>
      groups;
  const std::vector<store::Submission> submissions =
      store::ListSubmissionsByBenchmark(sql, benchmark.row.id);
  for (const store::Submission& submission : submissions) {
    if (!IsPublic(submission)) continue;
    const bool is_late = submission.proto.late() && !submission.is_baseline;
    Candidate candidate{&submission};
    ASSIGN_OR_RETURN(candidate.score, get_score(submission.id(), scope.is_final));
    ASSIGN_OR_RETURN(candidate.selection_score,
                     get_score(submission.id(), is_late && scope.is_final));
    auto* rows = submission.is_baseline ? &standings.baselines
                                        : (is_late ? &standings.late : &standings.ranked);
    if (rows == &standings.ranked) UpdateRecords(candidate, standings);
    groups[{rows, submission.team_id,
            submission.is_baseline ? submission.proto.details().method() : ""}]
        .push_back(std::move(candidate));
  }
  for (const auto& [key, candidates] : groups) {
    const Candidate& selected = SelectCandidate(candidates, scope);
    std::get<0>(key)->push_back(
        {RedactSubmission(*selected.submission, Principal()), selected.score});
  }
  RankRows(standings.ranked);
  RankRows(standings.late);
  SortRows(standings.baselines);
  return standings;
}

absl::StatusOr<std::vector<SequenceMatrix>> CollectSequenceValues(const Standings& standings) {
  std::vector<SequenceMatrix> metrics;
  for (const auto& [index, metric] : std::views::enumerate(standings.ranking_metrics)) {
    if (metric.nonlinear()) return MakeInputError(metric.label(), " is not a mean over sequences");
    SequenceMatrix& values = metrics.emplace_back();
    values.weights = standings.ranked[0].score->weights[index];
    if (values.weights.empty()) return MakeInputError("no sequence has ", metric.label());
    for (const StandingsRow& row : standings.ranked) {
      if (row.score->weights[index] != values.weights)
        return MakeInputError("not every entry has ", metric.label(), " for every sequence");
      values.rows.push_back(row.score->sequence_values[index]);
    }
  }
  return metrics;
}

}  // namespace endoeval
