#include "server/web/stability_report.h"

#include <ranges>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "report/challenge_tables.h"
#include "report/charts.h"
#include "report/html.h"
#include "report/score_tables.h"
#include "server/leaderboard/stability.h"

namespace endoeval {
namespace {

// The matrix has a cell for each pair of these; the CSV file has all pairs.
constexpr size_t kMaxMatrixSize = 100;

struct RankedTeam {
  std::string name;
  int rank;
};

Cell MakeRealCell(double value, int decimals) {
  return MakeNumberCell(absl::StrFormat("%.*f", decimals, value), {FormatExact(value)});
}

Cell MakeIntegerCell(int value) { return MakeNumberCell(absl::StrCat(value)); }

class StabilityReport {
 public:
  explicit StabilityReport(std::vector<RankedTeam> teams) : teams_(std::move(teams)) {}

  void AddParagraph(const std::string& text) {
    absl::StrAppend(&html_, "<p class=\"prose\">", EscapeMarkup(text), "</p>");
  }

  void AddBootstrap(const Draws& draws) {
    std::vector<RankDistribution> distributions;
    std::vector<DotChartRow> dots;
    for (const auto& [team, ranks] : std::views::zip(teams_, draws)) {
      const Range interval = distributions.emplace_back(SummarizeRanks(ranks)).interval;
      dots.push_back({team.name, static_cast<double>(team.rank), interval.low, interval.high});
    }
    TextTable table = MakeTeamColumns();
    table.AddColumn("Median rank", {{"median_rank"}}, distributions,
                    [](const auto& ranks) { return MakeRealCell(ranks.median, 1); });
    table.AddColumn("2.5% rank", {{"rank_low"}}, distributions,
                    [](const auto& ranks) { return MakeRealCell(ranks.interval.low, 0); });
    table.AddColumn("97.5% rank", {{"rank_high"}}, distributions,
                    [](const auto& ranks) { return MakeRealCell(ranks.interval.high, 0); });
    table.AddColumn("Fraction first", {{"first_fraction"}}, distributions,
                    [](const auto& ranks) { return MakeRealCell(ranks.first_fraction, 3); });
    table.note =
        absl::StrCat("From ", kResampleCount, " draws of the sequences, with replacement.");
    AddTable("Bootstrap ranks", "bootstrap.csv", table);
    html_ += RenderFigures({{"Rank stability", "Where a team ranks in 95% of the draws.",
                             RenderDotChart("Rank stability", dots, true)}});
  }

  void AddMetric(const v1::Metric& metric, const SequenceMatrix& values) {
    const std::vector<PairComparison> pairs = CompareAllPairs(values);
    AddPairs(metric, pairs);
    std::vector<std::vector<int>> rankings = RankByEachMethod(values, pairs);
    TextTable table = MakeTeamColumns();
    for (const auto& [method, ranks] : std::views::zip(kRankingMethods, rankings))
      table.AddColumn(absl::StrCat("By ", method), {{FormatColumnName(method)}}, ranks,
                      MakeIntegerCell);
    table.note =
        "Ranks by the mean and the median of the unrounded values of the sequences, by the mean of "
        "the ranks on each sequence, and by the number of teams beaten at 5% without correction.";
    AddTable(metric.label() + ": ranks under each method", metric.name() + "-methods.csv", table);

    TextTable agreement;
    agreement.AddColumn("Method", {{"method"}}, kRankingMethods,
                        [](const char* method) { return method; });
    for (const auto& [method, ranks] : std::views::zip(kRankingMethods, rankings)) {
      agreement.AddColumn(method, {{FormatColumnName(method)}}, rankings,
                          [&](const std::vector<int>& other) {
                            const std::optional<double> tau = ComputeKendallTau(ranks, other);
                            return tau ? MakeRealCell(*tau, 3) : MakeNumberCell("-", {""});
                          });
    }
    agreement.note =
        "Kendall's tau-b: 1 for the same order, and -1 for the reverse. It is undefined if a "
        "method ties all teams.";
    AddTable(metric.label() + ": agreement between the methods", metric.name() + "-agreement.csv",
             agreement);
  }

  ReportFiles Finish(const std::string& title) {
    files_["index.html"] =
        RenderPage("Ranking stability of " + title, "", html_, PageKind::kSelfContained);
    return std::move(files_);
  }

 private:
  static std::string FormatColumnName(const char* method) {
    return absl::StrReplaceAll(method, {{" ", "_"}});
  }

  TextTable MakeTeamColumns() const {
    TextTable table;
    table.AddColumn("Rank", {{"rank"}}, teams_,
                    [](const RankedTeam& team) { return MakeIntegerCell(team.rank); });
    table.AddColumn("Team", {{"team"}}, teams_, [](const RankedTeam& team) { return team.name; });
    return table;
  }

  void AddTable(const std::string& heading, const std::string& file_name, const TextTable& table) {
    absl::StrAppend(&html_, "<h2>", EscapeMarkup(heading), "</h2>",
                    HtmlTable(table).Render(heading, /*is_sortable=*/false));
    if (!file_name.empty()) files_[file_name] = table.FormatCsv();
  }

  void AddPairs(const v1::Metric& metric, const std::vector<PairComparison>& pairs) {
    const size_t size = std::min(teams_.size(), kMaxMatrixSize);
    const std::string file_name = metric.name() + "-pairs.csv";
    TextTable list{{{"team", "other_team", "net_sequences_won", "p_value", "holm_p_value"}}},
        matrix{{{"Team"}}};
    for (size_t i = 0; i < size; ++i) {
      matrix.rows[0].emplace_back(absl::StrCat(i + 1));
      matrix.rows.emplace_back(size + 1, "")[0] = absl::StrCat(i + 1, ". ", teams_[i].name);
    }
    for (const PairComparison& pair : pairs) {
      list.rows.push_back({teams_[pair.first].name, teams_[pair.second].name,
                           MakeIntegerCell(pair.test.net_win_count),
                           MakeNumberCell(FormatExact(pair.test.p_value)),
                           MakeNumberCell(FormatExact(pair.adjusted_p_value))});
      if (pair.second >= size || pair.test.p_value >= kSignificanceLevel ||
          pair.test.net_win_count == 0)
        continue;
      const auto [winner, loser] = pair.test.net_win_count > 0 ? std::pair(pair.first, pair.second)
                                                               : std::pair(pair.second, pair.first);
      const bool passes_correction = pair.adjusted_p_value < kSignificanceLevel;
      Cell& cell = matrix.rows[winner + 1][loser + 1] = passes_correction ? "●" : "○";
      cell.css_class = passes_correction ? "h3" : "h1";
    }
    matrix.note = absl::StrCat(
        "The row's team beats the column's in Wilcoxon's test over the sequences at 5%: ● with "
        "Holm's correction for all ",
        FormatCount(std::ssize(pairs), "pair"), ", ○ only without it. ", file_name,
        " has every pair's p-values.");
    AddTable(metric.label() + ": pairwise significance", "", matrix);
    files_[file_name] = list.FormatCsv();
  }

  std::vector<RankedTeam> teams_;
  std::string html_;
  ReportFiles files_;
};

}  // namespace

ReportFiles MakeStabilityReport(const Standings& standings) {
  std::vector<RankedTeam> teams;
  teams.reserve(standings.ranked.size());
  for (const StandingsRow& row : standings.ranked)
    teams.push_back({row.submission.team(), row.rank});
  StabilityReport report(std::move(teams));
  const v1::Benchmark& benchmark = standings.redacted_benchmark;
  report.AddParagraph(
      absl::StrCat(standings.scope.is_final ? "The final" : "The current", " standings of ",
                   FormatCount(std::ssize(standings.ranked), "team"), ", ranked by ",
                   DescribeRanking(benchmark), ". Baselines and late entries are excluded."));
  const absl::StatusOr<std::vector<SequenceMatrix>> metrics = CollectSequenceValues(standings);
  if (!metrics.ok()) {
    report.AddParagraph(absl::StrCat("No analysis is possible: ", metrics.status().message(), "."));
    return report.Finish(benchmark.title());
  }
  const size_t sequence_count = (*metrics)[0].weights.size();
  report.AddParagraph(absl::StrCat(
      "The analysis is over ", FormatCount(static_cast<int64_t>(sequence_count), "sequence"), ".",
      sequence_count < kMinSampleCount
          ? absl::StrCat(" With fewer than ", kMinSampleCount,
                         ", no test can reach 5%, and the intervals are unreliable.")
          : ""));
  report.AddBootstrap(ResampleRanks(*metrics, standings.benchmark.rules().seed()));
  for (const auto& [metric, values] : std::views::zip(standings.ranking_metrics, *metrics))
    report.AddMetric(metric, values);
  return report.Finish(benchmark.title());
}

ReportFiles MakeStabilityReport(const RankedChallenge& ranked) {
  std::vector<RankedTeam> teams;
  for (const v1::Challenge::Standing& row : ranked.challenge.overall())
    teams.push_back({row.team(), row.rank()});
  StabilityReport report(std::move(teams));
  report.AddParagraph(
      FormatOverallTitle(ranked.challenge) +
      ", by the mean rank over the tasks. Each task's sequences are drawn independently. A task "
      "whose own report has no analysis keeps its ranks in every draw.");
  report.AddBootstrap(ResampleOverallRanks(ranked));
  return report.Finish(ranked.challenge.title());
}

}  // namespace endoeval
