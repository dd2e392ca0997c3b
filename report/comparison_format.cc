// Formats a comparison as a text table, JSON, Markdown, LaTeX or JUnit XML.
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "report/comparison.h"
#include "report/json.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

using Change = v1::Comparison::Change;
using Parts = google::protobuf::RepeatedPtrField<v1::Comparison::Part>;

constexpr size_t kMaxSummaryCount = 10;  // Of regressed values in an error message.

const v1::Metric& GetMetric(const v1::Comparison& comparison, const std::string& name) {
  const v1::Metric* metric = FindMetric(comparison.metric_descriptions(), name);
  return metric != nullptr ? *metric : v1::Metric::default_instance();
}

// Uses one more decimal than the metric's scores, because changes are small.
std::string FormatSigned(double value, const v1::Metric& metric) {
  return absl::StrFormat("%+.*f", std::clamp(metric.decimals(), 0, 16) + 1, value);
}

Cell MakeLimitCell(bool is_present, double limit) {
  return MakeNumberCell(is_present ? absl::StrFormat("%.2g", limit) : "");
}

// `status` is the gate's decision for the row, or empty.
std::vector<Cell> MakeChangeRow(const std::string& name, const Change& change,
                                const v1::Metric& metric, const std::string& status = "") {
  const v1::Interval& interval = change.interval();
  std::string base = FormatRounded(change.base(), metric);
  if (change.has_standard_deviation())
    base += " ± " + FormatRounded(change.standard_deviation(), metric);
  return {name,
          MakeNumberCell(base),
          MakeNumberCell(FormatRounded(change.value(), metric)),
          MakeNumberCell(FormatSigned(change.change(), metric)),
          MakeNumberCell(change.has_interval() ? FormatSigned(interval.low(), metric) + " to " +
                                                     FormatSigned(interval.high(), metric)
                                               : ""),
          MakeLimitCell(change.gated(), change.tolerance()),
          MakeLimitCell(change.gated() && change.has_noise_margin(), change.noise_margin()),
          status};
}

TextTable MakeTableWithHeader(const std::string& first_heading) {
  TextTable table{{{first_heading, "Base", "New", "Change", "95% interval", "Tolerance",
                    "Noise margin", "Gate"}}};
  table.columns.resize(table.rows[0].size(), {.is_optional = true});
  return table;
}

TextTable MakeOverallTable(const v1::Comparison& comparison) {
  TextTable table = MakeTableWithHeader("Metric");
  for (const Change& change : comparison.metrics()) {
    const v1::Metric& metric = GetMetric(comparison, change.name());
    table.rows.push_back(
        MakeChangeRow(FormatHeading(metric), change, metric,
                      !change.gated() ? "" : (change.regressed() ? "WORSE" : "ok")));
  }
  return table;
}

// Returns "ok", "WORSE: abs_rel, rmse", or "" if no metric of `part` is gated.
std::string FormatPartStatus(const v1::Comparison::Part& part) {
  std::vector<std::string> regressed_names;
  for (const Change& change : part.metrics()) {
    if (change.gated() && change.regressed()) regressed_names.push_back(change.name());
  }
  if (!regressed_names.empty()) return "WORSE: " + absl::StrJoin(regressed_names, ", ");
  return std::ranges::any_of(part.metrics(), &Change::gated) ? "ok" : "";
}

// All columns for the focus metric, then only the change for every other metric.
TextTable MakePartTable(const v1::Comparison& comparison, const std::string& kind,
                        const Parts& parts) {
  const Change* focus_change =
      parts.empty() ? nullptr : GetFocusMetric(parts[0], comparison.focus());
  if (focus_change == nullptr) return {};
  const v1::Metric& focus = GetMetric(comparison, focus_change->name());
  TextTable table = MakeTableWithHeader(absl::StrCat(kind, ": ", FormatHeading(focus)));
  std::vector<std::string> other_metrics;
  for (const Change& change : parts[0].metrics()) {
    if (&change == focus_change) continue;
    other_metrics.push_back(change.name());
    table.rows[0].emplace_back("Δ " + GetMetric(comparison, change.name()).label());
  }
  for (const v1::Comparison::Part& part : parts) {
    const Change* change = GetFocusMetric(part, focus.name());
    if (change == nullptr || change->name() != focus.name()) continue;
    std::vector<Cell>& row =
        table.rows.emplace_back(MakeChangeRow(part.name(), *change, focus, FormatPartStatus(part)));
    for (const std::string& name : other_metrics) {
      const Change& other = *GetFocusMetric(part, name);
      row.push_back(MakeNumberCell(
          other.name() == name ? FormatSigned(other.change(), GetMetric(comparison, name)) : "-"));
    }
  }
  return table;
}

// A value that sets the exit code.
struct GatedChange {
  std::string name;  // "abs_rel", or "abs_rel of SEQUENCE".
  const Change* change;
};

std::vector<GatedChange> ListGatedChanges(const v1::Comparison& comparison) {
  std::vector<GatedChange> changes;
  for (const Change& change : comparison.metrics()) {
    if (change.gated()) changes.push_back({change.name(), &change});
  }
  for (const v1::Comparison::Part& sequence : comparison.sequences()) {
    for (const Change& change : sequence.metrics()) {
      if (change.gated()) changes.push_back({change.name() + " of " + sequence.name(), &change});
    }
  }
  return changes;
}

std::string FormatChangeSummary(const v1::Comparison& comparison, const GatedChange& gated) {
  const Change& change = *gated.change;
  const v1::Metric& metric = GetMetric(comparison, change.name());
  return absl::StrFormat("%s changed from %s to %s (%+.2g, tolerance %.2g%s)", gated.name,
                         FormatRounded(change.base(), metric),
                         FormatRounded(change.value(), metric), change.change(), change.tolerance(),
                         change.has_noise_margin()
                             ? absl::StrFormat(", noise margin %.2g", change.noise_margin())
                             : "");
}

std::string FormatAsText(const v1::Comparison& comparison) {
  return FormatTables("table", MakeComparisonTables(comparison)) +
         (comparison.regressed() ? "" : "No regression.\n");
}

std::string FormatAsMarkdown(const v1::Comparison& comparison) {
  std::string text =
      comparison.regressed() ? "### endoeval: regression\n\n" : "### endoeval: no regression\n\n";
  for (const std::string& warning : comparison.warnings())
    absl::StrAppend(&text, "**Warning:** ", EscapeMarkdown(SanitizeText(warning)), "\n\n");
  return text + FormatTables("markdown", MakeComparisonTables(comparison));
}

// Emits one test case per gated value. Only the first failure has the tables.
std::string FormatAsJunit(const v1::Comparison& comparison) {
  std::string test_cases;
  int test_count = 0, failure_count = 0;
  for (const GatedChange& gated : ListGatedChanges(comparison)) {
    ++test_count;
    absl::StrAppend(&test_cases, R"(    <testcase classname="endoeval" name=")",
                    EscapeMarkup(gated.name), "\">");
    if (gated.change->regressed()) {
      absl::StrAppend(
          &test_cases, "<failure message=\"", EscapeMarkup(FormatChangeSummary(comparison, gated)),
          "\">", failure_count == 0 ? EscapeMarkup(FormatAsText(comparison)) : "", "</failure>");
      ++failure_count;
    }
    test_cases += "</testcase>\n";
  }
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"endoeval\" tests=\"%d\" failures=\"%d\">\n%s  "
      "</testsuite>\n</testsuites>\n",
      test_count, failure_count, test_cases);
}

}  // namespace

std::vector<TextTable> MakeComparisonTables(const v1::Comparison& comparison) {
  const v1::Metric& focus = GetMetric(comparison, comparison.focus());
  TextTable frame_table = MakeTableWithHeader("Worst frames: " + FormatHeading(focus));
  for (const Change& change : comparison.worst_frames())
    frame_table.rows.push_back(MakeChangeRow(change.name(), change, focus));
  const bool has_gated_sequence =
      !comparison.sequences().empty() && !FormatPartStatus(comparison.sequences(0)).empty();
  std::vector<TextTable> tables = {
      MakeOverallTable(comparison),
      comparison.sequences_size() > 1 || has_gated_sequence
          ? MakePartTable(comparison, "Sequence", comparison.sequences())
          : TextTable(),
      MakePartTable(comparison, "Corruption", comparison.corruptions()), frame_table};
  std::erase_if(tables, [](const TextTable& table) { return table.rows.size() < 2; });
  tables.back().note = comparison.statistics();
  return tables;
}

std::string FormatComparison(const std::string& format, const v1::Comparison& comparison) {
  if (format == "json") return ToJson(comparison);
  if (format == "markdown") return FormatAsMarkdown(comparison);
  if (format == "latex") return FormatTables(format, MakeComparisonTables(comparison));
  return format == "junit" ? FormatAsJunit(comparison) : FormatAsText(comparison);
}

absl::Status CheckRegression(const v1::Comparison& comparison) {
  if (!comparison.regressed()) return absl::OkStatus();
  std::vector<std::string> summaries;
  for (const GatedChange& gated : ListGatedChanges(comparison)) {
    if (gated.change->regressed()) summaries.push_back(FormatChangeSummary(comparison, gated));
  }
  if (summaries.size() > kMaxSummaryCount) {
    summaries[kMaxSummaryCount] =
        absl::StrCat("and ", summaries.size() - kMaxSummaryCount, " more");
    summaries.resize(kMaxSummaryCount + 1);
  }
  if (comparison.sequences_size() > 1)
    summaries.push_back("worst sequence: " + comparison.sequences(0).name());
  return MakeRegressionError("regression: ", absl::StrJoin(summaries, "; "));
}

}  // namespace endoeval
