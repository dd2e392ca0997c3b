#include "server/leaderboard/leaderboard_builder.h"

#include <algorithm>

namespace endoeval {
namespace {

v1::Entry MakeEntry(const StandingsRow& row) {
  v1::Entry entry;
  entry.set_rank(row.rank);
  entry.set_team(row.submission.team());
  entry.set_method(row.submission.details().method());
  entry.set_submission(row.submission.id());
  *entry.mutable_submitted() = row.submission.submitted();
  *entry.mutable_details() = row.submission.details();
  *entry.mutable_metrics() = row.score->redacted.metrics();
  *entry.mutable_corruptions() = row.score->redacted.corruptions();
  entry.set_baseline(row.rank == 0);
  entry.set_late(row.rank > 0 && row.submission.late());
  if (row.rank > 0 && row.score->scores.size() > 1) entry.set_mean_rank(row.mean_rank);
  return entry;
}

std::string DescribeLeadTests(size_t sequence_count, size_t tested_lead_count, size_t lead_count) {
  if (lead_count == 0) return "";
  std::string text =
      " A lead over the next row is significant if it passes a Wilcoxon test over the sequences at "
      "5%, with Holm's correction.";
  if (tested_lead_count == lead_count) return text;
  return absl::StrCat(text, " If all ", lead_count, " leads were tested on ", sequence_count,
                      " sequences, none could pass, so only the first ",
                      tested_lead_count == 1 ? "is" : absl::StrCat(tested_lead_count, " are"),
                      " tested. For the other rows, compare the intervals of their ranks.");
}

// `entries` are those of `standings.ranked`. Returns a description of the statistical method, or
// the reason why it does not apply.
std::string AddRankStatistics(const Standings& standings, std::vector<v1::Entry>& entries) {
  if (entries.empty()) return "";
  const absl::StatusOr<std::vector<SequenceMatrix>> metrics = CollectSequenceValues(standings);
  if (!metrics.ok()) return absl::StrCat("No intervals: ", metrics.status().message(), ".");
  // The message omits the sequence count, which would disclose how many have valid frames.
  if (std::ranges::any_of(*metrics, [](const SequenceMatrix& values) {
        return values.weights.size() < kMinSampleCount;
      }))
    return absl::StrCat("No intervals or tests: too few sequences; they need ", kMinSampleCount,
                        ".");
  // For the same reason, a held-out benchmark counts its sequences with or without valid frames.
  const LoadedBenchmark& benchmark = standings.benchmark;
  const int private_count = benchmark.rules().private_sequences_size();
  const int split_size = standings.scope.is_final && private_count > 0
                             ? private_count
                             : benchmark.index().sequences_size() - private_count;
  const size_t sequence_count = benchmark.is_held_out() ? split_size : (*metrics)[0].weights.size();
  // A lead in the mean of several ranks has no paired test.
  const size_t lead_count = metrics->size() == 1 ? entries.size() - 1 : 0;
  const size_t tested_lead_count = CountTestableLeads(sequence_count, lead_count);
  const std::vector<RankStatistics> statistics =
      ComputeRankStatistics(*metrics, tested_lead_count, benchmark.rules().seed());
  const v1::Metric& metric = standings.ranking_metrics[0];
  for (size_t i = 0; i < entries.size(); ++i) {
    v1::Entry& entry = entries[i];
    const auto [low, high] = std::minmax(
        {GetSign(metric) * statistics[i].score.low, GetSign(metric) * statistics[i].score.high});
    *entry.mutable_interval() = RedactInterval(benchmark, metric, low, high);
    entry.mutable_rank_interval()->set_low(statistics[i].rank.low);
    entry.mutable_rank_interval()->set_high(statistics[i].rank.high);
    if (statistics[i].lead_is_real)
      entry.set_lead_is_real(*statistics[i].lead_is_real && entry.rank() != entries[i + 1].rank());
  }
  return absl::StrCat("95% intervals from ", kResampleCount, " bootstrap draws of the sequences.",
                      DescribeLeadTests(sequence_count, tested_lead_count, lead_count));
}

}  // namespace

v1::Leaderboard BuildLeaderboard(const Standings& standings) {
  v1::Leaderboard leaderboard;
  *leaderboard.mutable_benchmark() = standings.redacted_benchmark;
  if (WithholdsScores(standings.benchmark, standings.scope)) {
    leaderboard.set_statistics(absl::StrCat("All ", kWithheldText, "."));
    return leaderboard;
  }
  std::vector<v1::Entry> entries;
  entries.reserve(standings.ranked.size());
  for (const StandingsRow& row : standings.ranked) entries.push_back(MakeEntry(row));
  leaderboard.set_statistics(AddRankStatistics(standings, entries));
  // A baseline precedes the first ranked row that is worse on the first ranking metric.
  auto baseline = standings.baselines.begin();
  for (size_t i = 0; i <= entries.size(); ++i) {
    const bool is_end = i == entries.size();
    while (baseline != standings.baselines.end() &&
           (is_end || baseline->score->scores[0] < standings.ranked[i].score->scores[0]))
      *leaderboard.add_entries() = MakeEntry(*baseline++);
    if (!is_end) *leaderboard.add_entries() = std::move(entries[i]);
  }
  if (!standings.late.empty())
    leaderboard.mutable_statistics()->append(
        " Late entries were submitted after the reveal, and are ranked only against each other.");
  for (const StandingsRow& row : standings.late) *leaderboard.add_entries() = MakeEntry(row);
  leaderboard.mutable_records()->Assign(standings.records.begin(), standings.records.end());
  for (std::string& label : ListFilterLabels(standings.benchmark, standings.scope))
    leaderboard.add_filters(std::move(label));
  leaderboard.set_filter(standings.scope.label);
  return leaderboard;
}

}  // namespace endoeval
