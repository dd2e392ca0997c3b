#include "report/table_flags.h"

#include "base/file.h"
#include "report/json.h"
#include "report/method_figures.h"

namespace endoeval {

void TableFlags::Declare(Command command, bool can_plot_trajectories) {
  const char* group = "Tables and figures";
  command
      .AddOption("--label", &labels,
                 "A column such as fps=30, for all methods or for NAME; may be repeated")
      .SetValueName("[NAME:]LABEL=VALUE")
      .SetGroup(group);
  command
      .AddOption("--by", &options.by,
                 "Break the scores down, or group the methods by a label or setting")
      .SetValueName("corruption|severity|sequence|LABEL")
      .SetGroup(group);
  command
      .AddOption("--metric", &options.metrics,
                 "Show only these metrics; with one, the groups of --by are columns")
      .SetValueName("METRIC,...")
      .SetGroup(group);
  command.AddOption("--spread", &options.spread, "The samples of the standard deviation after ±")
      .SetChoices({"runs", "sequences", "none"})
      .SetGroup(group);
  command.AddOption("--decimals", &options.decimals, "Round every metric to this many decimals")
      .SetValueName("N")
      .SetGroup(group);
  command
      .AddOption("--hide", &options.hidden_columns,
                 "Omit the column of a label or setting; may be repeated")
      .SetValueName("COLUMN")
      .SetGroup(group);
  command.AddOption("--plot", &plot_path, "Also write a figure")
      .SetValueName("FILE.svg")
      .SetGroup(group);
  std::vector<std::string> kinds = {"severity", "sequences", "frames"};
  if (can_plot_trajectories) kinds.emplace_back("trajectories");
  command.AddOption("--plot-kind", &plot_kind, "What --plot shows (default: by the protocol)")
      .SetChoices(kinds)
      .SetGroup(group);
}

bool TableFlags::HasLayoutFlag() const {
  return !options.by.empty() || options.spread != "runs" || options.decimals ||
         !options.hidden_columns.empty() || (!options.metrics.empty() && plot_path.empty());
}

absl::Status TableFlags::Validate() const {
  if (!plot_kind.empty() && plot_path.empty()) return MakeInputError("--plot-kind requires --plot");
  if (!plot_path.empty() && std::filesystem::path(plot_path).has_extension() &&
      !plot_path.ends_with(".svg"))
    return MakeInputError("--plot writes SVG: expected FILE.svg, got ", plot_path);
  return absl::OkStatus();
}

absl::Status TableFlags::WritePlot(const std::vector<Method>& methods) const {
  if (plot_path.empty()) return absl::OkStatus();
  const MetricList severity_metrics = ListDescribedMetrics(methods, /*of_severities=*/true);
  const bool is_severity_default = !severity_metrics.empty() && options.by != "sequence";
  const std::string kind =
      !plot_kind.empty() ? plot_kind : (is_severity_default ? "severity" : "sequences");
  const v1::Result& first_result = methods[0].summary.mean;
  const MetricList available =
      kind == "severity"
          ? severity_metrics
          : FilterPresentMetrics(ListDescribedMetrics(methods), first_result.sequences());
  // --metric also selects the table's columns, which may include metrics that cannot be plotted.
  const v1::Metric* metric = nullptr;
  for (const std::string& name : SplitMetricNames(options.metrics)) {
    if (metric == nullptr) metric = FindMetric(available, name);
  }
  if (metric == nullptr && !available.empty())
    metric = kind == "severity" ? &available.Get(0) : FindPlottedMetric(first_result);
  const std::vector<PlottedResult> results = ListPlottedResults(methods);
  std::vector<Figure> figures;
  if (metric != nullptr && kind == "severity") figures = MakeSeverityFigures(results, *metric);
  if (metric != nullptr && kind == "sequences") figures = MakeDistributionFigures(results, *metric);
  if (metric != nullptr && kind == "frames") figures = MakeFrameFigures(results, *metric, SIZE_MAX);
  if (figures.empty())
    return MakeInputError("--plot-kind ", kind, ": the results have no scores by ", kind);
  return ReplaceFile(plot_path, AsBytes(RenderSvgDocument(figures)));
}

absl::StatusOr<std::string> TableFlags::FormatTable(const std::string& format,
                                                    const std::vector<Method>& methods) const {
  ASSIGN_OR_RETURN(const v1::MethodTable table, ComputeMethodTable(methods, options));
  return format == "json" ? ToJson(table) : FormatTables(format, {LayOutMethodTable(table)});
}

void PrintWarnings(const std::vector<Method>& methods) {
  for (const Method& method : methods) {
    for (const std::string& warning : method.summary.mean.warnings())
      PrintDiagnostic(absl::StrCat("warning: ", method.legend_name, ": ", warning));
  }
}

}  // namespace endoeval
