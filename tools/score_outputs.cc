#include "tools/score_outputs.h"

#include "absl/strings/str_replace.h"
#include "report/json.h"
#include "report/offline_report.h"

namespace endoeval {
namespace {

constexpr int kDefaultWorstFrameCount = 6;

// Writes NAME.json, and NAME.2.json and so on for further runs.
absl::Status WriteResults(const std::filesystem::path& directory,
                          const std::vector<Method>& methods) {
  std::set<std::string> file_names;
  for (const Method& method : methods) {
    std::string stem = absl::StrReplaceAll(method.name, {{"/", "_"}});
    if (stem.starts_with('.')) stem[0] = '_';  // A shell's * omits hidden files.
    for (v1::Result run : method.runs) {
      std::string file_name = stem + ".json";
      for (int number = 2; !file_names.insert(file_name).second; ++number)
        file_name = absl::StrCat(stem, ".", number, ".json");
      (*run.mutable_labels())[kMethodLabel] = method.name;
      RETURN_IF_ERROR(ReplaceFile(directory / file_name, AsBytes(ToJson(run))));
    }
  }
  return absl::OkStatus();
}

std::string FormatFrameCsv(const ScoredPredictions& scored) {
  if (scored.predictions.size() == 1) return MakeFrameTable(scored.methods[0].runs[0]).FormatCsv();
  TextTable table;
  for (const Method& method : scored.methods) {
    for (size_t run = 0; run < method.runs.size(); ++run) {
      TextTable frames = MakeFrameTable(method.runs[run]);
      frames.rows[0].insert(frames.rows[0].begin(), {"method", "run"});
      if (table.rows.empty()) table.rows.push_back(frames.rows[0]);
      for (std::vector<Cell>& row : std::span(frames.rows).subspan(1)) {
        row.insert(row.begin(), {method.name, MakeNumberCell(absl::StrCat(run + 1))});
        table.rows.push_back(std::move(row));
      }
    }
  }
  return table.FormatCsv();
}

// Returns the files of each method's first run.
std::vector<DiagnosedMethod> ListDiagnosedMethods(const ScoredPredictions& scored) {
  std::vector<DiagnosedMethod> methods;
  methods.reserve(scored.methods.size());
  for (const Method& method : scored.methods) {
    methods.push_back(
        {scored.methods.size() > 1 ? method.name : "",
         &std::ranges::find(scored.predictions, method.name, &NamedPredictions::name)->files});
  }
  return methods;
}

bool PlotsTrajectories(FrameKind kind, const TableFlags& table) {
  return !table.plot_path.empty() && (table.plot_kind == "trajectories" ||
                                      (table.plot_kind.empty() && kind == FrameKind::kTrajectory));
}

}  // namespace

void OutputFileFlags::Declare(Command command) {
  const char* group = "Output";
  command
      .AddOption("--results", &results_directory,
                 "Also write each result, as NAME.json in this directory")
      .SetValueName("DIR")
      .SetGroup(group);
  command.AddOption("--csv", &csv_path, "Also write a row for each frame")
      .SetValueName("FILE")
      .SetGroup(group);
  command.AddOption("--report", &report_path, "Also write a page of curves and the worst frames")
      .SetValueName("FILE.html")
      .SetGroup(group);
  command.AddOption("--frame", &frames, "Also show this frame in the report; may be repeated")
      .SetValueName("[SEQUENCE/]FRAME")
      .SetGroup(group);
  command
      .AddOption("--worst-frames", &worst_frame_count,
                 "The number of worst frames in the report (default 6)")
      .SetValueName("N")
      .SetGroup(group);
  command
      .AddOption("--images", &image_directory,
                 "The report's input images, if the reference's layout has none")
      .SetValueName("DIR")
      .SetGroup(group);
}

absl::Status OutputFileFlags::Validate(const ReferenceIndex& index, FrameKind kind,
                                       const TableFlags& table) const {
  if ((report_path.empty() || !HasPixels(kind)) &&
      (!frames.empty() || worst_frame_count || !image_directory.empty()))
    return MakeInputError(
        "--frame, --worst-frames and --images require --report, and a protocol that scores pixels");
  if (worst_frame_count.value_or(0) < 0)
    return MakeInputError("--worst-frames must be 0 or more, got ", *worst_frame_count);
  if (std::error_code error;
      !image_directory.empty() && !std::filesystem::is_directory(image_directory, error))
    return MakeInputError("--images: ", image_directory, " is not a directory");
  if (PlotsTrajectories(kind, table) && kind != FrameKind::kTrajectory)
    return MakeInputError("--plot-kind trajectories requires a pose protocol, got ",
                          index.protocol());
  return SelectNamedFrames(index, frames).status();
}

absl::Status OutputFileFlags::WriteFiles(const ScoredPredictions& scored,
                                         const TableFlags& table) const {
  if (!results_directory.empty()) RETURN_IF_ERROR(WriteResults(results_directory, scored.methods));
  if (!csv_path.empty()) RETURN_IF_ERROR(ReplaceFile(csv_path, AsBytes(FormatFrameCsv(scored))));
  const bool plots_trajectories =
      PlotsTrajectories(scored.predictions[0].files.metric_set().frame_kind(), table);
  if (!plots_trajectories) RETURN_IF_ERROR(table.WritePlot(scored.methods));
  if (report_path.empty() && !plots_trajectories) return absl::OkStatus();

  ASSIGN_OR_RETURN(const FrameSection named_frames,
                   SelectNamedFrames(scored.reference.index(), frames));
  const FrameSection worst_frames = SelectWorstFrames(
      scored.methods, scored.comparison, worst_frame_count.value_or(kDefaultWorstFrameCount));
  std::set<std::string> frame_names(std::from_range, named_frames.names);
  frame_names.insert_range(worst_frames.names);
  ASSIGN_OR_RETURN(
      const FileDiagnosis diagnosis,
      DiagnoseFiles(scored.reference, ListDiagnosedMethods(scored), frame_names, image_directory));
  for (const std::string& warning : diagnosis.warnings) PrintDiagnostic("warning: " + warning);
  // Both files show the reference.
  if (plots_trajectories)
    RETURN_IF_ERROR(
        ReplacePrivateFile(table.plot_path, AsBytes(RenderSvgDocument(diagnosis.trajectories))));
  if (report_path.empty()) return absl::OkStatus();
  v1::MethodTable method_table;
  if (scored.has_table) {
    ASSIGN_OR_RETURN(method_table, ComputeMethodTable(scored.methods, table.options));
  }
  return ReplacePrivateFile(
      report_path,
      AsBytes(RenderOfflineReport(scored.methods, scored.has_table ? &method_table : nullptr,
                                  scored.comparison, diagnosis, {named_frames, worst_frames})));
}

}  // namespace endoeval
