#include "report/listings.h"

#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

Cell MakeLinkCell(Cell cell, const std::string& href) {
  cell.href = href;
  return cell;
}

Cell MakeWrappedCell(const std::string& text) {
  Cell cell(text);
  cell.css_class = "name";
  return cell;
}

}  // namespace

std::string FormatCause(const v1::Refusal& refusal) {
  return absl::AsciiStrToLower(v1::Refusal::Cause_Name(refusal.cause()));
}

std::string FormatQuota(const v1::Quota& quota) {
  if (quota.has_total_limit() && quota.total_limit() == 0) return "not eligible";
  // An older server sends no limits.
  const auto format_count = [](int left_count, int limit, const char* period) {
    return absl::StrCat(left_count, limit > 0 ? absl::StrCat(" of ", limit) : "", " left ", period);
  };
  std::vector<std::string> parts;
  // The daily quota is omitted if the total one runs out first.
  if (quota.has_left_today() &&
      !(quota.has_left_in_total() && quota.left_in_total() < quota.left_today()))
    parts.push_back(format_count(quota.left_today(), quota.daily_limit(), "today"));
  if (quota.has_left_in_total())
    parts.push_back(format_count(quota.left_in_total(), quota.total_limit(), "in total"));
  return parts.empty() ? "no limit" : absl::StrJoin(parts, ", ");
}

std::string FormatState(const v1::Submission& submission) {
  std::string text = absl::AsciiStrToLower(v1::Submission::State_Name(submission.state()));
  if (submission.queue_position() > 0)
    absl::StrAppend(&text, " at position ", submission.queue_position());
  if (submission.frames_total() > 0)
    absl::StrAppend(&text, ", ", submission.frames_done(), " of ", submission.frames_total(),
                    " frames");
  absl::StrAppend(&text, submission.private_() ? ", private" : "",
                  submission.withdrawn() ? ", withdrawn" : "",
                  submission.hidden() ? ", hidden by the organiser" : "",
                  submission.hidden_reason().empty() ? "" : " (" + submission.hidden_reason() + ")",
                  submission.final() ? ", final" : "", submission.late() ? ", late" : "",
                  submission.disqualified() ? ", team disqualified" : "");
  if (!submission.identical_to().empty())
    absl::StrAppend(&text, ", same files as ", absl::StrJoin(submission.identical_to(), ", "),
                    " of another team");
  return text;
}

std::string FormatLabels(const v1::Details& details) {
  const std::map<std::string, std::string> sorted_labels(details.labels().begin(),
                                                         details.labels().end());
  return absl::StrJoin(sorted_labels, " ", absl::PairFormatter("="));
}

std::string FormatBenchmarks(const std::vector<v1::Benchmark>& benchmarks) {
  if (benchmarks.empty()) return "No benchmarks.\n";
  TextTable table{{{"Benchmark", "Protocol", "Sequences", "Frames", "Ranked by", "State",
                    benchmarks[0].has_quota() ? "Quota" : "", "Title"}}};
  for (const v1::Benchmark& benchmark : benchmarks) {
    table.rows.push_back({benchmark.name(), benchmark.protocol(),
                          MakeNumberCell(absl::StrCat(benchmark.sequences())),
                          MakeNumberCell(absl::StrCat(benchmark.frames())), benchmark.rank_by(),
                          FormatPhase(benchmark, absl::Now()),
                          benchmark.has_quota() ? FormatQuota(benchmark.quota()) : "",
                          benchmark.title()});
  }
  return table.FormatText();
}

TextTable MakeSubmissionTable(const std::vector<v1::Submission>& submissions,
                              const std::vector<v1::Benchmark>& benchmarks, bool include_team) {
  using Row = const v1::Submission&;
  TextTable table;
  table.AddColumn("Id", {}, submissions, [](Row row) {
    return MakeLinkCell(MakeNumberCell(absl::StrCat(row.id())), absl::StrCat("/e/", row.id()));
  });
  table.AddColumn("Benchmark", {}, submissions,
                  [](Row row) { return MakeLinkCell(row.benchmark(), "/b/" + row.benchmark()); });
  if (include_team) table.AddColumn("Team", {}, submissions, [](Row row) { return row.team(); });
  table.AddColumn("Method", {}, submissions,
                  [](Row row) { return MakeWrappedCell(row.details().method()); });
  table.AddColumn("Submitted", {}, submissions,
                  [](Row row) { return FormatTimestamp(row.submitted()); });
  table.AddColumn("Score", {}, submissions, [&](Row row) -> std::string {
    const auto benchmark = std::ranges::find(benchmarks, row.benchmark(), &v1::Benchmark::name);
    if (benchmark == benchmarks.end() || row.state() != v1::Submission::SCORED) return "";
    const v1::Metric* metric = FindMetric(benchmark->metrics(), benchmark->rank_by());
    if (metric == nullptr || row.metrics().empty())
      return benchmark->feedback() == v1::FEEDBACK_NONE && !benchmark->revealed() ? "withheld" : "";
    return absl::StrCat(metric->name(), " ", MakeValueCell(row.metrics(), *metric).text);
  });
  table.AddColumn("State", {}, submissions,
                  [](Row row) { return MakeWrappedCell(FormatState(row)); });
  return table;
}

std::string FormatSubmissions(const std::vector<v1::Submission>& submissions,
                              const std::vector<v1::Benchmark>& benchmarks) {
  if (submissions.empty()) return "No submissions.\n";
  return MakeSubmissionTable(submissions, benchmarks, /*include_team=*/true).FormatText();
}

std::string FormatRefusals(const std::vector<v1::Refusal>& refusals) {
  std::string text = refusals.empty() ? "No refusals.\n" : "";
  for (const v1::Refusal& refusal : refusals) {
    absl::StrAppend(&text, FormatTimestamp(refusal.time()), "  ", refusal.team(), "  ",
                    refusal.benchmark(), "  ", FormatCause(refusal), "\n  ",
                    absl::StrReplaceAll(refusal.message(), {{"\n", "\n  "}}), "\n");
  }
  return SanitizeText(text, /*keep_lines=*/true);
}

std::string FormatHistory(const std::vector<v1::Submission>& submissions,
                          const v1::Benchmark& benchmark) {
  constexpr double kPlotWidth = 24;
  const v1::Metric* metric = FindMetric(benchmark.metrics(), benchmark.rank_by());
  if (metric == nullptr) return "";
  double min_score = HUGE_VAL, max_score = -HUGE_VAL;
  for (const v1::Submission& submission : submissions) {
    if (!submission.metrics().contains(metric->name())) continue;
    min_score = std::min(min_score, submission.metrics().at(metric->name()));
    max_score = std::max(max_score, submission.metrics().at(metric->name()));
  }
  TextTable table{{{"Id", "Submitted", "Method", "Labels", FormatHeading(*metric),
                    metric->higher_is_better() ? "worse ... better" : "better ... worse"}}};
  for (const v1::Submission& submission : submissions) {
    std::string plot;
    if (submission.metrics().contains(metric->name())) {
      const double fraction =
          max_score > min_score
              ? (submission.metrics().at(metric->name()) - min_score) / (max_score - min_score)
              : 0;
      plot = std::string(std::lround(fraction * kPlotWidth), '.') + "o";
    }
    table.rows.push_back({MakeNumberCell(absl::StrCat(submission.id())),
                          FormatTimestamp(submission.submitted()), submission.details().method(),
                          FormatLabels(submission.details()),
                          MakeValueCell(submission.metrics(), *metric), plot});
  }
  return table.FormatText();
}

}  // namespace endoeval
