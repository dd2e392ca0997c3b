#include "server/web/leaderboard_html.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "report/charts.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

constexpr int kMaxChartRowCount = 20;

}  // namespace

HtmlTable::Column MakeColumn(const v1::Metric& metric) {
  return {FormatHeading(metric), true, metric.higher_is_better(), metric.description()};
}

std::string RenderLeaderboardTable(const v1::Leaderboard& leaderboard) {
  return HtmlTable(MakeLeaderboardTable(leaderboard))
      .Render("Leaderboard", /*is_sortable=*/true, "board");
}

std::vector<Figure> MakeLeaderboardFigures(const v1::Leaderboard& leaderboard,
                                           const v1::Metric& ranking_metric) {
  std::vector<DotChartRow> scores, ranks;
  for (const v1::Entry& entry : leaderboard.entries()) {
    if (scores.size() == kMaxChartRowCount || !entry.metrics().contains(ranking_metric.name()))
      break;
    if (entry.late()) break;
    const double value = entry.metrics().at(ranking_metric.name());
    const std::string label = entry.baseline() ? entry.method() : entry.team();
    scores.push_back(entry.has_interval() ? DotChartRow{label, value, entry.interval().low(),
                                                        entry.interval().high()}
                                          : DotChartRow{label, value, value, value});
    if (entry.has_interval())
      ranks.push_back({entry.team(), static_cast<double>(entry.rank()), entry.rank_interval().low(),
                       entry.rank_interval().high()});
  }
  if (scores.empty()) return {};
  const std::string truncation_note = leaderboard.entries_size() > kMaxChartRowCount
                                          ? absl::StrCat("The first ", kMaxChartRowCount, ". ")
                                          : "";
  std::vector<Figure> figures = {
      {FormatHeading(ranking_metric),
       truncation_note + (ranks.empty() ? "" : "Bars are 95% intervals."),
       RenderDotChart("Scores", scores)}};
  if (!ranks.empty())
    figures.push_back({"Rank stability",
                       truncation_note + "Where a team ranks in 95% of the draws.",
                       RenderDotChart("Rank stability", ranks, true)});
  if (leaderboard.records().empty()) return figures;
  Series best;
  for (const v1::Leaderboard::Record& record : leaderboard.records()) {
    best.points.push_back(
        {static_cast<double>(record.submitted().seconds()), record.value(),
         absl::StrCat(record.team(), ": ", FormatRounded(record.value(), ranking_metric))});
  }
  figures.push_back(
      {"Best score over time", FormatHeading(ranking_metric) + "; times are UTC.",
       RenderLineChart("Best score over time", {best}, Axis::kTime, /*is_step_chart=*/true)});
  return figures;
}

std::string RenderHeatMap(const v1::Leaderboard& leaderboard, const v1::Metric& metric) {
  const v1::Metric& ranking_metric =
      *FindMetric(leaderboard.benchmark().metrics(), leaderboard.benchmark().rank_by());
  const bool is_ranking_metric = metric.name() == ranking_metric.name();
  TextTable table = MakeCorruptionTable(leaderboard, metric);
  table.rows.erase(table.rows.begin() + 1 + std::min(leaderboard.entries_size(), kMaxChartRowCount),
                   table.rows.end());
  // Colours never follow another metric: the least accurate method can have the lowest DERS.
  std::vector<std::pair<double, Cell*>> errors_and_cells;
  for (int i = 0; i + 1 < std::ssize(table.rows); ++i) {
    const v1::Entry& entry = leaderboard.entries(i);
    auto cell = table.rows[i + 1].end() - entry.corruptions_size();
    for (const v1::Corruption& corruption : entry.corruptions()) {
      const MetricValues& values = is_ranking_metric ? corruption.metrics() : entry.metrics();
      if (const auto value = values.find(ranking_metric.name()); value != values.end()) {
        errors_and_cells.emplace_back(
            ranking_metric.higher_is_better() ? -value->second : value->second, &*cell);
      }
      ++cell;
    }
  }
  std::ranges::sort(errors_and_cells);
  for (const auto& [error, cell] : errors_and_cells) {
    const double min_error = errors_and_cells.front().first,
                 error_range = errors_and_cells.back().first - min_error;
    const double fraction = error_range > 0 ? (error - min_error) / error_range : 0;
    cell->css_class = absl::StrCat("h", std::min(4, static_cast<int>(5 * fraction)));
  }
  table.note = absl::StrCat("Colours show the ranking metric (", ranking_metric.label(), ") ",
                            is_ranking_metric ? "under each corruption" : "of the whole entry",
                            "; darker is worse.");
  return HtmlTable(table).Render("By corruption", /*is_sortable=*/true, "heat");
}

}  // namespace endoeval
