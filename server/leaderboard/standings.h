// Selects and ranks the rows of a leaderboard.
#pragma once

#include <map>

#include "server/common/access.h"
#include "server/leaderboard/ranking.h"

namespace endoeval {

// Returns the factor that makes lower values of `metric` better.
inline double GetSign(const v1::Metric& metric) { return metric.higher_is_better() ? -1 : 1; }

// The scores of one submission within one Scope.
struct SubmissionScore {
  v1::Result redacted;  // Only `metrics` and `corruptions` are set.
  // For each ranking metric: its redacted value times GetSign(), or infinity if it is absent.
  std::vector<double> scores;
  // The same values and their weights for each sequence. Unrounded, so they must never be
  // disclosed.
  std::vector<std::vector<double>> sequence_values, weights;
};

struct StandingsRow {
  v1::Submission submission;  // Redacted for an anonymous user.
  std::shared_ptr<const SubmissionScore> score;
  int rank = 0;          // 0 for a baseline.
  double mean_rank = 0;  // Over the ranking metrics.
};

// Has no rows while scores are withheld.
struct Standings {
  LoadedBenchmark benchmark;
  Scope scope;
  v1::Benchmark redacted_benchmark;
  std::vector<v1::Metric> ranking_metrics;
  // Each is sorted, best first. `ranked` and `late` have one row for each team, and `baselines` one
  // for each method.
  std::vector<StandingsRow> ranked, late, baselines;
  std::vector<v1::Leaderboard::Record> records;
};

// The scores of one benchmark's submissions. Not thread-safe.
struct ScoreCache {
  std::string fingerprint;  // The reference version and rules for which `scores` is valid.
  // Keyed by submission id and Scope::is_final.
  std::map<std::pair<int, bool>, std::shared_ptr<const SubmissionScore>> scores;
};

// REQUIRES: `cache` is used only with this benchmark and `scope`.
absl::StatusOr<Standings> ComputeStandings(Sql& sql, const LoadedBenchmark& benchmark,
                                           const Scope& scope, ScoreCache& cache);

// Returns the values of `standings.ranked` for each ranking metric, or an error that says why they
// cannot be resampled.
// REQUIRES: `standings.ranked` is not empty.
absl::StatusOr<std::vector<SequenceMatrix>> CollectSequenceValues(const Standings& standings);

}  // namespace endoeval
