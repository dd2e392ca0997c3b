// The tables of a leaderboard, for the terminal, the exports and the pages.
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "report/challenge_tables.h"
#include "report/json.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

Cell MakeIntervalCell(const v1::Interval& interval, int decimals) {
  std::string text = absl::StrFormat("%.*f", decimals, interval.low());
  if (interval.high() > interval.low())
    absl::StrAppendFormat(&text, " to %.*f", decimals, interval.high());
  return MakeNumberCell(text, {FormatExact(interval.low()), FormatExact(interval.high())});
}

Cell MakeRankCell(const v1::Entry& entry) {
  if (entry.baseline()) return MakeNumberCell("baseline", {""});
  return MakeNumberCell(absl::StrCat(entry.rank(), entry.late() ? " (late)" : ""),
                        {absl::StrCat(entry.rank())});
}

bool IsRanked(const v1::Entry& entry) { return !entry.baseline() && !entry.late(); }

// The column appears only in CSV, whose ranks are plain numbers.
void AddKindColumn(const v1::Leaderboard& leaderboard, TextTable& table) {
  if (std::ranges::all_of(leaderboard.entries(), IsRanked)) return;
  table.AddColumn("Kind", {{"kind"}, /*is_optional=*/true}, leaderboard.entries(),
                  [](const v1::Entry& entry) {
                    Cell cell("");
                    cell.data = {IsRanked(entry) ? "ranked" : (entry.late() ? "late" : "baseline")};
                    return cell;
                  });
}

Cell MakeFpsCell(bool is_set, double fps) {
  return is_set ? MakeNumberCell(absl::StrCat(fps), {FormatExact(fps)}) : MakeNumberCell("-", {""});
}

void AddTeamColumn(const v1::Leaderboard& leaderboard, TextTable& table) {
  table.AddColumn("Team", {{"team"}}, leaderboard.entries(), [](const v1::Entry& entry) {
    Cell cell(entry.team());
    cell.href = absl::StrCat("/e/", entry.submission());
    cell.css_class = "name";
    return cell;
  });
}

void AddMetricColumn(const v1::Leaderboard& leaderboard, const v1::Metric& metric,
                     TextTable& table) {
  const bool is_ranking_metric = metric.name() == leaderboard.benchmark().rank_by();
  table.AddColumn(FormatHeading(metric),
                  {{metric.name()}, /*is_optional=*/!is_ranking_metric, metric.description()},
                  leaderboard.entries(), [&](const v1::Entry& entry) {
                    Cell cell = MakeValueCell(entry.metrics(), metric);
                    if (is_ranking_metric && leaderboard.benchmark().ranking_metrics_size() <= 1)
                      cell.css_class = "key";
                    return cell;
                  });
}

void AddUncertaintyColumns(const v1::Leaderboard& leaderboard, const v1::Metric& ranking_metric,
                           TextTable& table) {
  // A held-out benchmark discloses one decimal fewer of an interval than of a score.
  const v1::Feedback feedback = leaderboard.benchmark().feedback();
  const bool is_held_out = feedback == v1::FEEDBACK_SUMMARY || feedback == v1::FEEDBACK_NONE;
  const int decimals = std::clamp(ranking_metric.decimals() - int{is_held_out}, 0, 17);
  table.AddColumn("95% interval",
                  {.data_names = {"interval_low", "interval_high"},
                   .is_optional = true,
                   .parent_heading = FormatHeading(ranking_metric)},
                  leaderboard.entries(), [&](const v1::Entry& entry) {
                    return entry.has_interval() ? MakeIntervalCell(entry.interval(), decimals) : "";
                  });
  table.AddColumn(
      "95% ranks",
      {.data_names = {"rank_low", "rank_high"}, .is_optional = true, .parent_heading = "Rank"},
      leaderboard.entries(), [](const v1::Entry& entry) {
        return entry.has_rank_interval() ? MakeIntervalCell(entry.rank_interval(), 0) : "";
      });
  const v1::Entry* last_ranked = nullptr;
  bool has_tests = false;
  for (const v1::Entry& entry : leaderboard.entries()) {
    if (IsRanked(entry)) last_ranked = &entry;
    has_tests |= entry.has_lead_is_real();
  }
  table.AddColumn("Lead",
                  {.data_names = {"lead_is_real"},
                   .is_optional = true,
                   .tooltip = "Whether the lead over the next row is statistically significant"},
                  leaderboard.entries(), [&](const v1::Entry& entry) {
                    const bool has_lead = has_tests && IsRanked(entry) && &entry != last_ranked;
                    Cell cell(has_lead ? "not tested" : "");
                    cell.data = {""};
                    if (!entry.has_lead_is_real()) return cell;
                    cell.text = entry.lead_is_real() ? "significant" : "not significant";
                    cell.data = {entry.lead_is_real() ? "true" : "false"};
                    return cell;
                  });
}

void AddCorruptionColumns(const v1::Leaderboard& leaderboard, const v1::Metric& metric,
                          TextTable& table) {
  for (int i = 0; i < leaderboard.entries(0).corruptions_size(); ++i) {
    const std::string& name = leaderboard.entries(0).corruptions(i).name();
    table.AddColumn(
        name, {{metric.name() + "/" + name}}, leaderboard.entries(), [&](const v1::Entry& entry) {
          return MakeValueCell(
              i < entry.corruptions_size() ? entry.corruptions(i).metrics() : MetricValues(),
              metric);
        });
  }
}

// Returns those of the task's primary metric and the ranking metric that corruptions have.
MetricList ListCorruptionMetrics(const v1::Leaderboard& leaderboard) {
  const v1::Benchmark& benchmark = leaderboard.benchmark();
  MetricList metrics;
  for (const v1::Metric& metric : benchmark.metrics()) {
    const auto has_metric = [&](const v1::Entry& entry) {
      return std::ranges::any_of(entry.corruptions(), [&](const v1::Corruption& corruption) {
        return corruption.metrics().contains(metric.name());
      });
    };
    if ((&metric == &benchmark.metrics(0) || metric.name() == benchmark.rank_by()) &&
        std::ranges::any_of(leaderboard.entries(), has_metric))
      *metrics.Add() = metric;
  }
  return metrics;
}

std::string FormatTitle(const v1::Leaderboard& leaderboard, bool is_final_preview) {
  const v1::Benchmark& benchmark = leaderboard.benchmark();
  std::string phase = FormatPhase(benchmark, absl::Now());
  if (is_final_preview || benchmark.revealed()) {
    phase = benchmark.revealed() ? "final standings" : "unpublished final standings";
    if (benchmark.private_sequences() > 0)
      phase += " on " + FormatCount(benchmark.private_sequences(), "private sequence");
  }
  return absl::StrCat(
      benchmark.title(), " (", benchmark.protocol(), ", ", phase, "), ranked by ",
      benchmark.ranking_metrics_size() > 1 ? DescribeRanking(benchmark) : benchmark.rank_by(),
      leaderboard.filter().empty() ? "" : " on ", leaderboard.filter());
}

}  // namespace

TextTable MakeLeaderboardTable(const v1::Leaderboard& leaderboard) {
  const v1::Benchmark& benchmark = leaderboard.benchmark();
  const auto& entries = leaderboard.entries();
  TextTable table{.rows = {}, .leading_data_names = {"rank", "team", "method"}};
  table.AddColumn("Rank", {{"rank"}}, entries, MakeRankCell);
  AddTeamColumn(leaderboard, table);
  table.AddColumn("Method", {.data_names = {"method"}, .parent_heading = "Team"}, entries,
                  [](const v1::Entry& entry) { return entry.method(); });
  if (benchmark.ranking_metrics_size() > 1) {
    table.AddColumn("Mean rank ↓", {{"mean_rank"}}, entries, [](const v1::Entry& entry) {
      return entry.has_mean_rank() ? MakeMeanRankCell(entry.mean_rank())
                                   : MakeNumberCell("-", {""});
    });
  }
  if (const v1::Metric* metric = FindMetric(benchmark.metrics(), benchmark.rank_by())) {
    AddMetricColumn(leaderboard, *metric, table);
    AddUncertaintyColumns(leaderboard, *metric, table);
  }
  for (const v1::Metric& metric : benchmark.metrics()) {
    table.leading_data_names.push_back(metric.name());
    if (metric.name() != benchmark.rank_by()) AddMetricColumn(leaderboard, metric, table);
  }
  table.AddColumn(
      "Training FPS (self-reported) ↑", {{"self_reported_training_fps"}, /*is_optional=*/true},
      entries, [](const v1::Entry& entry) {
        return MakeFpsCell(entry.details().has_training_fps(), entry.details().training_fps());
      });
  table.AddColumn(
      "Rendering FPS (self-reported) ↑", {{"self_reported_rendering_fps"}, /*is_optional=*/true},
      entries, [](const v1::Entry& entry) {
        return MakeFpsCell(entry.details().has_rendering_fps(), entry.details().rendering_fps());
      });
  table.AddColumn("Submitted", {{"submission", "submitted"}}, entries, [](const v1::Entry& entry) {
    const std::string time = FormatTimestamp(entry.submitted());
    Cell cell(time.substr(0, time.find(' ')));
    cell.data = {absl::StrCat(entry.submission()), time};
    return cell;
  });
  AddKindColumn(leaderboard, table);
  if (const auto late = std::ranges::find_if(entries, &v1::Entry::late); late != entries.end())
    table.group_starts.insert(1 + (late - entries.begin()));
  return table;
}

TextTable MakeCorruptionTable(const v1::Leaderboard& leaderboard, const v1::Metric& metric) {
  const v1::Benchmark& benchmark = leaderboard.benchmark();
  TextTable table{.rows = {}, .title = FormatHeading(metric) + " by corruption"};
  AddTeamColumn(leaderboard, table);
  if (const v1::Metric* ranking_metric = FindMetric(benchmark.metrics(), benchmark.rank_by()))
    AddMetricColumn(leaderboard, *ranking_metric, table);
  AddCorruptionColumns(leaderboard, metric, table);
  return table;
}

std::string FormatLeaderboard(const std::string& format, const v1::Leaderboard& leaderboard,
                              bool is_final_preview) {
  if (format == "json") return ToJson(leaderboard);
  std::vector<TextTable> tables = {MakeLeaderboardTable(leaderboard)};
  if (format == "table" || is_final_preview)
    tables[0].title = FormatTitle(leaderboard, is_final_preview);
  tables[0].note = leaderboard.statistics();
  for (const v1::Metric& metric : ListCorruptionMetrics(leaderboard)) {
    if (format == "csv") {
      AddCorruptionColumns(leaderboard, metric, tables[0]);
    } else {
      tables.push_back(MakeCorruptionTable(leaderboard, metric));
    }
  }
  if (format != "table") return FormatTables(format, tables);
  if (leaderboard.entries().empty()) {
    return absl::StrCat(SanitizeText(tables[0].title), "\n\n",
                        tables[0].note.empty() ? "No entries yet." : SanitizeText(tables[0].note),
                        "\n");
  }
  std::string text = FormatTables(format, tables);
  for (const v1::Benchmark::Notice& notice : leaderboard.benchmark().notices())
    absl::StrAppend(&text, FormatTimestamp(notice.time()), ": ", SanitizeText(notice.text()), "\n");
  return text;
}

}  // namespace endoeval
