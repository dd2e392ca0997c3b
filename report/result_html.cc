#include "report/result_html.h"

#include "datasets/flag_names.h"
#include "report/charts.h"
#include "report/html.h"
#include "report/method_figures.h"

namespace endoeval {
namespace {

constexpr int kMaxCurvesPerChart = 6;

void AddSequenceDots(const v1::Result& result, const v1::Metric& metric,
                     std::vector<Figure>& figures) {
  std::vector<DotChartRow> dots;
  for (const v1::Sequence& sequence : result.sequences()) {
    if (!sequence.metrics().contains(metric.name())) continue;
    const double mean = sequence.metrics().at(metric.name());
    DotChartRow& dot = dots.emplace_back(DotChartRow{sequence.name(), mean, mean, mean});
    for (const v1::Frame& frame : sequence.frames()) {
      if (!frame.metrics().contains(metric.name())) continue;
      dot.low = std::min(dot.low, frame.metrics().at(metric.name()));
      dot.high = std::max(dot.high, frame.metrics().at(metric.name()));
    }
  }
  if (dots.size() < 2) return;
  const std::string caption = FormatHeading(metric) + " by sequence";
  figures.push_back({caption,
                     result.sequences(0).frames().empty()
                         ? ""
                         : "Bars span the minimum to the maximum per-frame value.",
                     RenderDotChart(caption, dots)});
}

// Plots the protocol's first metric against severity, up to kMaxCurvesPerChart corruptions per
// chart.
void AddSeverityCurves(const v1::Result& result, std::vector<Figure>& figures) {
  if (result.severity_descriptions().empty()) return;
  const v1::Metric& metric = result.severity_descriptions(0);
  const std::string caption = FormatHeading(metric) + " by severity";
  std::vector<Series> curves;
  for (const v1::Corruption& corruption : result.corruptions()) {
    Series& curve = curves.emplace_back(Series{corruption.name(), {}});
    for (const v1::Severity& severity : corruption.severities()) {
      curve.points.push_back(
          {static_cast<double>(severity.level()), severity.metrics().at(metric.name())});
    }
    if (curves.size() < kMaxCurvesPerChart && &corruption != &*result.corruptions().rbegin())
      continue;
    figures.push_back({caption, "Severity 0 is the clean images.",
                       RenderLineChart(caption, curves, Axis::kIntegers)});
    curves.clear();
  }
}

}  // namespace

std::string RenderResult(const v1::Result& result, bool is_sortable) {
  const MetricList& metrics = result.metric_descriptions();
  TemplateContext fields;
  for (const std::string& warning : result.warnings())
    fields.AppendItem("warnings", {{"text", warning}});
  TextTable overall{{{}, {}}};
  for (const v1::Metric& metric : metrics) {
    overall.rows[0].emplace_back(FormatHeading(metric));
    overall.rows[1].push_back(MakeValueCell(result.metrics(), metric));
  }
  fields.SetText("overall", HtmlTable(overall).Render("Scores", false));
  if (result.sequences_size() > 1) {
    fields.SetText("sequences", HtmlTable(MakeMetricTable("Sequence", metrics, result.sequences()))
                                    .Render("By sequence", is_sortable));
  }
  if (!result.corruptions().empty()) {
    fields.SetText("corruptions",
                   HtmlTable(MakeMetricTable("Corruption", metrics, result.corruptions()))
                       .Render("By corruption", is_sortable));
  }
  std::vector<Figure> figures;
  const v1::Metric* metric = FindPlottedMetric(result);
  if (metric != nullptr) AddSequenceDots(result, *metric, figures);
  AddSeverityCurves(result, figures);
  if (metric != nullptr)
    figures.append_range(MakeFrameFigures({{"", &result}}, *metric, kMaxPageChartCount));
  fields.SetText("figures", RenderFigures(figures));
  return RenderResultSections(result, std::move(fields));
}

std::string RenderResultSections(const v1::Result& result, TemplateContext fields) {
  return fields.SetText("protocol", result.protocol())
      .SetText("settings", FormatSettings(result.settings()))
      .SetText("backend", result.backend())
      .SetText("version", result.version())
      .SetText("digest", result.reference_digest().substr(0, 12))
      .Render("result.html");
}

}  // namespace endoeval
