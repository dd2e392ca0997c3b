// Fuzzes the tables, figures and gates that take saved results. The input is one or more results
// in Protobuf's text format, separated by '|'. Each is merged into a copy of the previous one.
#include <google/protobuf/text_format.h>

#include "absl/strings/str_split.h"
#include "report/comparison.h"
#include "report/method_figures.h"
#include "report/method_table.h"
#include "tests/fuzz/input.h"

namespace endoeval {
namespace {

void FormatMethods(const std::vector<v1::Result>& results, const TableOptions& options) {
  std::vector<NamedPath> paths(results.size(), {"a"});
  paths[0].name = "b";
  const absl::StatusOr<std::vector<Method>> methods = GroupRuns(paths, results, options.by);
  if (!CheckStatus(methods.status())) return;
  const absl::StatusOr<v1::MethodTable> table = ComputeMethodTable(*methods, options);
  if (!CheckStatus(table.status())) return;
  for (const char* format : {"table", "csv", "markdown", "latex"})
    FormatTables(format, {LayOutMethodTable(*table)});
  const std::vector<PlottedResult> plotted = ListPlottedResults(*methods);
  for (const v1::Metric& metric : ListDescribedMetrics(*methods)) {
    std::vector<Figure> figures = MakeSeverityFigures(plotted, metric);
    figures.append_range(MakeFrameFigures(plotted, metric, 2));
    figures.append_range(MakeDistributionFigures(plotted, metric));
    if (!figures.empty()) RenderSvgDocument(figures);
  }
}

void CompareLastResult(std::span<const v1::Result> results) {
  const absl::StatusOr<v1::Comparison> comparison =
      CompareResults(results.first(results.size() - 1), results.last(1), {});
  if (!CheckStatus(comparison.status())) return;
  for (const char* format : {"table", "markdown", "junit"}) FormatComparison(format, *comparison);
  CheckRegression(*comparison).IgnoreError();
}

}  // namespace
}  // namespace endoeval

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  const google::protobuf::LogSilencer silencer;
  std::vector<v1::Result> results;
  v1::Result result;
  for (const absl::string_view part :
       absl::StrSplit(AsText({data, size}), absl::MaxSplits('|', 3))) {
    if (!google::protobuf::TextFormat::MergeFromString(std::string(part), &result)) return 0;
    results.push_back(result);
  }
  if (results[0].metrics().empty()) return 0;  // ReadResult() rejects it.
  const char* const groupings[] = {"", "sequence", "corruption", "fps"};
  FormatMethods(results, {groupings[size % 4], size % 8 < 4 ? "runs" : "sequences"});
  if (results.size() > 1) CompareLastResult(results);
  return 0;
}
