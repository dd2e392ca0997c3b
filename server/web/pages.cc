#include "server/web/pages.h"

#include <sys/utsname.h>

#include <map>
#include <ranges>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "report/challenge_tables.h"
#include "report/charts.h"
#include "report/html.h"
#include "report/listings.h"
#include "report/result_html.h"
#include "report/score_tables.h"
#include "server/web/challenge_pages.h"
#include "server/web/layout.h"
#include "server/web/leaderboard_html.h"

namespace endoeval {
namespace {

TemplateContext MakeBenchmarkFields(const v1::Benchmark& benchmark) {
  TemplateContext fields{{"name", benchmark.name()},
                         {"title", benchmark.title()},
                         {"description", benchmark.description()}};
  const auto add_fact = [&](const std::string& text) {
    fields.AppendItem("facts", {{"text", text}});
  };
  add_fact(DescribeState(benchmark));
  add_fact(benchmark.protocol());
  add_fact(absl::StrCat(FormatCount(benchmark.sequences(), "sequence"), ", ",
                        FormatCount(benchmark.frames(), "frame")));
  if (benchmark.private_sequences() > 0) {
    add_fact(absl::StrCat(benchmark.revealed() ? "ranked on the " : "",
                          FormatCount(benchmark.private_sequences(), "private sequence")));
  }
  if (benchmark.ranking_metrics_size() > 1) add_fact("ranked by " + DescribeRanking(benchmark));
  for (const std::string& limit : DescribeLimits(benchmark)) add_fact(limit);
  return fields;
}

std::string RenderOutcome(const v1::Submission& submission, const v1::Result& result) {
  std::vector<std::string> notes;
  if (!submission.message().empty()) notes.push_back(submission.message());
  if (result.metrics().empty()) notes.append_range(result.warnings());
  std::string html;
  for (const std::string& note : notes)
    absl::StrAppend(&html, "<p class=\"prose notice\">", EscapeMarkup(note), "</p>");
  return result.metrics().empty() ? html : html + RenderResult(result, /*is_sortable=*/true);
}

}  // namespace

std::string RenderIndexPage(const std::vector<v1::Challenge>& challenges,
                            const std::vector<v1::Benchmark>& benchmarks) {
  TemplateContext fields;
  for (const v1::Challenge& challenge : challenges) {
    TemplateContext card = MakeChallengeFields(challenge);
    for (const v1::Challenge::Task& task : challenge.tasks())
      card.AppendItem("tasks", {{"task", task.title()}});
    fields.AppendItem("challenges", std::move(card));
  }
  for (const v1::Benchmark& benchmark : benchmarks) {
    if (!benchmark.challenge().empty()) continue;
    fields.AppendItem("benchmarks", MakeBenchmarkFields(benchmark))
        .SetFlag("has_both", !challenges.empty());
  }
  return RenderServedPage(challenges.empty() ? "Benchmarks" : "Challenges", {},
                          fields.Render("index.html"));
}

std::string RenderLeaderboardPage(const v1::Leaderboard& leaderboard) {
  const v1::Benchmark& benchmark = leaderboard.benchmark();
  TemplateContext fields = MakeBenchmarkFields(benchmark);
  const auto make_query = [](const std::string& filter) {
    return filter.empty() ? "" : "?filter=" + EscapeUrl(filter);
  };
  const auto add_filter = [&](const std::string& filter, const std::string& text) {
    fields.AppendItem("filters", {{"href", "/b/" + benchmark.name() + make_query(filter)},
                                  {"text", text},
                                  {"current", filter == leaderboard.filter() ? "yes" : ""}});
  };
  for (const v1::Benchmark::Notice& notice : benchmark.notices())
    fields.AppendItem("notices",
                      {{"time", FormatTimestamp(notice.time())}, {"text", notice.text()}});
  add_filter("", "all sequences");
  for (const std::string& filter : leaderboard.filters()) add_filter(filter, filter);
  fields.SetFlag("has_filters", !leaderboard.filters().empty())
      .SetText("query", make_query(leaderboard.filter()))
      .SetText("statistics", leaderboard.statistics());
  for (const v1::Metric& metric : benchmark.metrics())
    fields.AppendItem("metrics",
                      {{"heading", FormatHeading(metric)}, {"meaning", metric.description()}});
  if (!leaderboard.entries().empty()) {
    const v1::Metric& ranking_metric = *FindMetric(benchmark.metrics(), benchmark.rank_by());
    fields.SetText("table", RenderLeaderboardTable(leaderboard))
        .SetText("figures", RenderFigures(MakeLeaderboardFigures(leaderboard, ranking_metric)));
    if (!leaderboard.entries(0).corruptions().empty()) {
      // A held-out benchmark discloses only the task's primary metric per corruption.
      const v1::Metric& heat_map_metric =
          leaderboard.entries(0).corruptions(0).metrics().contains(ranking_metric.name())
              ? ranking_metric
              : benchmark.metrics(0);
      fields.SetText("heat_title", FormatHeading(heat_map_metric) + " by corruption")
          .SetText("heat_note", heat_map_metric.description())
          .SetText("heat", RenderHeatMap(leaderboard, heat_map_metric));
    }
  }
  return RenderServedPage(benchmark.title(), MakeBreadcrumbs(benchmark),
                          fields.Render("board.html"));
}

std::string RenderSubmitPage(const v1::Benchmark& benchmark, const v1::Manifest& manifest,
                             const PublicAddresses& addresses) {
  utsname system_info{};
  uname(&system_info);
  TemplateContext fields = MakeBenchmarkFields(benchmark);
  fields.SetText("server", addresses.grpc)
      .SetText("site", addresses.base_url)
      .SetFlag("client", addresses.has_client)
      .SetText("machine", system_info.machine);
  fields.SetText("content", manifest.content())
      .SetText("extensions", absl::StrJoin(manifest.extensions(), " "))
      .SetText("example", manifest.example());
  if (benchmark.has_closes())
    fields.SetText("grace", FormatCount(benchmark.grace_minutes(), "minute"));
  const auto format_size = [](std::string* text, const v1::Manifest::Size& size) {
    absl::StrAppend(text, size.width(), "×", size.height(), " (",
                    FormatCount(size.frames(), "frame"), ")");
  };
  fields.SetText("sizes", absl::StrJoin(manifest.sizes(), ", ", format_size))
      .SetText("conditions", absl::StrJoin(manifest.conditions(), ", "))
      .SetText("protocol", benchmark.protocol())
      .SetText("settings", FormatSettings(benchmark.settings()))
      .SetText("ranking", DescribeRanking(benchmark))
      .SetText("challenge", benchmark.challenge())
      .SetText("quota", benchmark.has_quota() ? FormatQuota(benchmark.quota()) : "")
      .SetFlag("has_private", benchmark.private_sequences() > 0 && !benchmark.revealed())
      .SetFlag("is_blind", benchmark.feedback() == v1::FEEDBACK_NONE && !benchmark.revealed());
  fields.SetFlag("can_pick", !benchmark.revealed() && (benchmark.private_sequences() > 0 ||
                                                       benchmark.feedback() == v1::FEEDBACK_NONE));
  return RenderServedPage("How to submit to " + benchmark.title(), MakeBreadcrumbs(benchmark),
                          fields.Render("submit.html"));
}

std::string RenderEntryPage(const v1::Benchmark& benchmark, const v1::Submission& submission,
                            const v1::Result& result) {
  const v1::Details& details = submission.details();
  TemplateContext fields{{"description", details.description()},
                         {"result", RenderOutcome(submission, result)},
                         {"history", absl::StrCat("/e/", submission.id(), "/history")}};
  const auto add_fact = [&](const std::string& text) {
    fields.AppendItem("facts", {{"text", text}});
  };
  add_fact("by " + submission.team());
  add_fact(
      absl::StrCat("submission ", submission.id(), ", ", FormatTimestamp(submission.submitted())));
  if (const std::string state = FormatState(submission); state != "scored") add_fact(state);
  if (details.has_training_fps())
    add_fact(absl::StrCat("trains at ", details.training_fps(), " FPS (self-reported)"));
  if (details.has_rendering_fps())
    add_fact(absl::StrCat("renders at ", details.rendering_fps(), " FPS (self-reported)"));
  if (!details.labels().empty()) add_fact(FormatLabels(details));
  for (const std::string& link : details.links()) fields.AppendItem("links", {{"href", link}});
  return RenderServedPage(details.method().empty() ? "Check" : details.method(),
                          MakeBreadcrumbs(benchmark), fields.Render("entry.html"));
}

std::string RenderHistoryPage(const v1::Benchmark& benchmark,
                              const std::vector<v1::Submission>& submissions) {
  const MetricList metrics = FilterPresentMetrics(benchmark.metrics(), submissions);
  std::vector<HtmlTable::Column> columns = {{"Submission", true}, {"Submitted"}, {"Labels"}};
  std::vector<Figure> figures;
  for (const v1::Metric& metric : metrics) {
    columns.push_back(MakeColumn(metric));
    // One series per branch, so that other branches do not distort the line of the main branch.
    std::map<std::string, Series> branches;
    for (const v1::Submission& submission : submissions) {
      if (!submission.metrics().contains(metric.name())) continue;
      const auto& labels = submission.details().labels();
      const std::string branch = labels.contains("branch") ? labels.at("branch") : "";
      branches[branch].label = branch;
      branches[branch].points.push_back(
          {static_cast<double>(submission.submitted().seconds()),
           submission.metrics().at(metric.name()),
           absl::StrCat("submission ", submission.id(), " ", FormatLabels(submission.details()))});
    }
    std::vector<Series> lines;
    lines.reserve(branches.size());
    for (auto& [branch, line] : branches) lines.push_back(std::move(line));
    figures.push_back({FormatHeading(metric), "Times are UTC.",
                       RenderLineChart(FormatHeading(metric), lines, Axis::kTime)});
  }
  HtmlTable table(std::move(columns));
  for (const auto& submission : std::views::reverse(submissions)) {
    std::vector<HtmlTable::Item> row = {
        {absl::StrCat(submission.id()), "", absl::StrCat("/e/", submission.id())},
        {FormatTimestamp(submission.submitted())},
        {FormatLabels(submission.details()), "", "", "name"}};
    for (const v1::Metric& metric : metrics)
      row.push_back({MakeValueCell(submission.metrics(), metric).text});
    table.AddRow(row);
  }
  const std::string title =
      absl::StrCat(submissions[0].details().method(), " by ", submissions[0].team(), ", over time");
  return RenderServedPage(
      title, MakeBreadcrumbs(benchmark),
      RenderFigures(figures) + table.Render("Submissions", /*is_sortable=*/true));
}

}  // namespace endoeval
