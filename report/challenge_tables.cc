#include "report/challenge_tables.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "report/json.h"
#include "report/score_tables.h"

namespace endoeval {

std::string DescribeRanking(const v1::Benchmark& benchmark) {
  std::vector<std::string> labels;
  for (const std::string& name : benchmark.ranking_metrics()) {
    const v1::Metric* metric = FindMetric(benchmark.metrics(), name);
    labels.push_back(metric != nullptr ? metric->label() : name);
  }
  return (labels.size() > 1 ? "the mean of the ranks on " : "") + absl::StrJoin(labels, " and ");
}

std::string FormatOverallTitle(const v1::Challenge& challenge) {
  if (!challenge.final()) return "Overall ranking";
  const bool is_published =
      std::ranges::all_of(challenge.tasks(), [](const v1::Challenge::Task& task) {
        return task.phases().empty() || task.phases().rbegin()->benchmark().revealed();
      });
  return is_published ? "Final ranking" : "Unpublished final ranking";
}

TextTable MakeOverallTable(const v1::Challenge& challenge) {
  using Standing = v1::Challenge::Standing;
  const auto& rows = challenge.overall();
  TextTable table;
  table.AddColumn("Rank", {{"rank"}}, rows,
                  [](const Standing& row) { return MakeNumberCell(absl::StrCat(row.rank())); });
  table.AddColumn("Team", {{"team"}}, rows, [](const Standing& row) {
    Cell cell(row.team());
    cell.css_class = "name";
    return cell;
  });
  table.AddColumn("Affiliation",
                  {.data_names = {"affiliation"}, .is_optional = true, .parent_heading = "Team"},
                  rows, [](const Standing& row) { return row.affiliation(); });
  table.AddColumn("Mean rank ↓", {{"mean_rank"}}, rows,
                  [](const Standing& row) { return MakeMeanRankCell(row.mean_rank()); });
  for (const v1::Challenge::Task& task : challenge.tasks()) {
    if (task.ranked_phase().empty()) continue;
    table.AddColumn(absl::StrCat(task.title(), " (", task.ranked_phase(), ")"),
                    {{task.name() + "/" + task.ranked_phase()}}, rows, [&](const Standing& row) {
                      const auto rank = row.task_ranks().find(task.name());
                      return rank == row.task_ranks().end()
                                 ? MakeNumberCell("-", {""})
                                 : MakeNumberCell(absl::StrCat(rank->second));
                    });
  }
  table.note = absl::StrCat(
      "The mean of a team's ranks in the tasks. A task without an entry counts as the last rank, ",
      rows.size(), ".");
  return table;
}

std::string FormatChallenge(const std::string& format, const v1::Challenge& challenge) {
  if (format == "json") return ToJson(challenge);
  TextTable table = MakeOverallTable(challenge);
  if (format != "table") return FormatTables(format, {table});
  table.title = absl::StrCat(challenge.title(), ": ", FormatOverallTitle(challenge));
  return challenge.overall().empty() ? SanitizeText(table.title) + "\n\nNo team is ranked yet.\n"
                                     : table.FormatText();
}

Cell MakeMeanRankCell(double mean_rank) {
  Cell cell = MakeNumberCell(absl::StrFormat("%.2f", mean_rank), {FormatExact(mean_rank)});
  cell.css_class = "key";
  return cell;
}

}  // namespace endoeval
