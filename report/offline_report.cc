#include "report/offline_report.h"

#include <cmath>
#include <ranges>

#include "absl/strings/str_format.h"
#include "report/comparison.h"
#include "report/html.h"
#include "report/method_figures.h"
#include "report/result_html.h"

namespace endoeval {
namespace {

TemplateContext MakePanelContext(const Panel& panel) {
  return {{"caption", panel.title},
          {"image", panel.image_url},
          {"scale", panel.scale_url},
          {"low", absl::StrFormat("%.3g", panel.low)},
          {"high", absl::StrFormat("%.3g", panel.high)}};
}

// Returns all scores of the frame `name`, or only `metric` if that is not null.
std::string FormatFrameScores(const v1::Result& result, const std::string& name,
                              const v1::Metric* only_metric) {
  std::string text;
  for (const v1::Sequence& sequence : result.sequences()) {
    for (const v1::Frame& frame : sequence.frames()) {
      if (JoinPath(sequence.name(), frame.name()) != name) continue;
      for (const v1::Metric& metric :
           FilterPresentMetrics(result.metric_descriptions(), std::span(&frame, 1))) {
        if (only_metric == nullptr || only_metric->name() == metric.name())
          absl::StrAppend(&text, " · ", metric.label(), " ",
                          MakeValueCell(frame.metrics(), metric).text);
      }
    }
  }
  return text;
}

// One method's panels are a row. Several methods are columns, each a prediction above its error.
TemplateContext MakeFrameContext(const std::vector<Method>& methods, const std::string& name,
                                 const FramePicture& picture) {
  const v1::Result& first_run = methods[0].runs[0];
  TemplateContext context{{"name", name}, {"condition", picture.condition}};
  std::vector<Panel> panels = {picture.input, picture.reference};
  if (methods.size() == 1) {
    context.SetText("scores", FormatFrameScores(first_run, name, nullptr));
    panels = {picture.input, picture.predictions[0][0], picture.reference,
              picture.predictions[0][1]};
    std::erase_if(panels, [](const Panel& panel) { return panel.image_url.empty(); });
  } else {
    for (const auto& [method, prediction_and_error] :
         std::views::zip(methods, picture.predictions)) {
      panels.append_range(prediction_and_error);
      // A robustness score is a mean over conditions, and so does not describe one picture.
      if (picture.condition.empty())
        panels.back().title +=
            FormatFrameScores(method.runs[0], name, FindPlottedMetric(first_run));
    }
  }
  for (const Panel& panel : panels) context.AppendItem("panels", MakePanelContext(panel));
  context.SetFlag("has_columns", methods.size() > 1);
  return context;
}

std::string RenderMethods(const std::vector<Method>& methods, const v1::MethodTable& table) {
  const v1::Result& first_result = methods[0].summary.mean;
  const std::vector<PlottedResult> results = ListPlottedResults(methods);
  std::vector<Figure> figures;
  if (!first_result.severity_descriptions().empty())
    figures = MakeSeverityFigures(results, first_result.severity_descriptions(0));
  if (const v1::Metric* metric = FindPlottedMetric(first_result)) {
    figures.append_range(MakeDistributionFigures(results, *metric));
    figures.append_range(MakeFrameFigures(results, *metric, kMaxPageChartCount));
  }
  const TextTable text_table = LayOutMethodTable(table);
  TemplateContext context{
      {"overall", HtmlTable(text_table).Render("Scores", /*is_sortable=*/false)},
      {"scores_title", text_table.title},
      {"figures", RenderFigures(figures)}};
  for (const Method& method : methods) {
    for (const std::string& warning : method.summary.mean.warnings())
      context.AppendItem("warnings", {{"text", method.legend_name + ": " + warning}});
  }
  return RenderResultSections(first_result, std::move(context));
}

}  // namespace

FrameSection SelectWorstFrames(const std::vector<Method>& methods, const v1::Comparison* comparison,
                               size_t max_count) {
  if (comparison != nullptr && comparison->regressed() && !comparison->worst_frames().empty()) {
    return {"The frames that regressed the most",
            {std::from_range, comparison->worst_frames() | std::views::take(max_count) |
                                  std::views::transform(&v1::Comparison::Change::name)}};
  }
  const v1::Result& first_result = methods[0].summary.mean;
  const v1::Metric* metric = FindPlottedMetric(first_result);
  struct RankedFrame {
    size_t rank_in_sequence;
    double error;
    std::string name;
  };
  std::vector<RankedFrame> frames;
  for (int i = 0; metric != nullptr && i < first_result.sequences_size(); ++i) {
    const v1::Sequence& sequence = first_result.sequences(i);
    std::vector<RankedFrame> own_frames;
    for (int j = 0; j < sequence.frames_size(); ++j) {
      double sum = 0;
      for (const Method& method : methods) {
        const MetricValues& values = method.summary.mean.sequences(i).frames(j).metrics();
        sum += values.contains(metric->name()) ? values.at(metric->name()) : NAN;
      }
      if (std::isnan(sum)) continue;
      own_frames.push_back({0, metric->higher_is_better() ? -sum : sum,
                            JoinPath(sequence.name(), sequence.frames(j).name())});
    }
    std::ranges::stable_sort(own_frames, std::greater(), &RankedFrame::error);
    for (size_t rank = 0; rank < std::min(own_frames.size(), max_count); ++rank)
      frames.push_back({rank, own_frames[rank].error, own_frames[rank].name});
  }
  std::ranges::stable_sort(frames, {}, [](const RankedFrame& frame) {
    return std::pair(frame.rank_in_sequence, -frame.error);
  });
  frames.resize(std::min(frames.size(), max_count));
  std::ranges::stable_sort(frames, std::greater(), &RankedFrame::error);
  return {first_result.sequences_size() > 1 ? "The worst frames, spread over the sequences"
                                            : "The worst frames",
          {std::from_range, frames | std::views::transform(&RankedFrame::name)}};
}

absl::StatusOr<FrameSection> SelectNamedFrames(const ReferenceIndex& index,
                                               const std::vector<std::string>& requests) {
  FrameSection section{"Named frames", {}};
  for (const std::string& request : requests) {
    const size_t previous_count = section.names.size();
    for (const SequenceInfo& sequence : index.sequences()) {
      for (const FrameInfo& frame : sequence.frames()) {
        const std::string name = JoinPath(sequence.name(), frame.name());
        if (request == name || request == frame.name()) section.names.push_back(name);
      }
    }
    if (section.names.size() > previous_count) continue;
    return MakeInputError("--frame: the reference has no frame '", request,
                          "'; expected a name such as ",
                          JoinPath(index.sequences(0).name(), index.sequences(0).frames(0).name()));
  }
  return section;
}

std::string RenderOfflineReport(const std::vector<Method>& methods, const v1::MethodTable* table,
                                const v1::Comparison* comparison, const FileDiagnosis& diagnosis,
                                const std::vector<FrameSection>& sections) {
  const v1::Result& first_run = methods[0].runs[0];
  TemplateContext context{
      {"result", table != nullptr ? RenderMethods(methods, *table)
                                  : RenderResult(first_run, /*is_sortable=*/false)},
      {"paths", RenderFigures(diagnosis.trajectories)},
      {"depth_figures", RenderFigures(diagnosis.depth_figures)}};
  if (comparison != nullptr) {
    std::string tables;
    for (const TextTable& changes : MakeComparisonTables(*comparison))
      tables += HtmlTable(changes).Render(changes.rows[0][0].text, /*is_sortable=*/false);
    context.SetText("comparison", tables).SetFlag("regressed", comparison->regressed());
  }
  for (const FrameSection& section : sections) {
    TemplateContext section_context{{"title", section.title}};
    bool has_frames = false;
    for (const std::string& name : section.names) {
      const auto picture = diagnosis.pictures.find(name);
      if (picture == diagnosis.pictures.end() || picture->second.reference.image_url.empty())
        continue;
      section_context.AppendItem("frames", MakeFrameContext(methods, name, picture->second));
      has_frames = true;
    }
    if (has_frames) context.AppendItem("sections", std::move(section_context));
  }
  return RenderPage(first_run.protocol() + " report", "", context.Render("report.html"),
                    PageKind::kSelfContained);
}

}  // namespace endoeval
