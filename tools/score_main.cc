// endoeval-score: scores local files with the server's pipeline.
#include <ranges>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "datasets/open_reference.h"
#include "report/comparison.h"
#include "report/flags.h"
#include "report/progress.h"
#include "scoring/aggregation.h"
#include "scoring/protocols.h"
#include "tools/reference_cache.h"
#include "tools/reference_flags.h"
#include "tools/score_outputs.h"

namespace endoeval {
namespace {

// Starting CUDA takes up to 0.4 s, so `auto` tries it only where it should save more.
constexpr double kMinGpuSavingsSeconds = 1;

struct Arguments {
  bool list = false;
  std::string protocol, rank_by, cache;
  std::vector<std::string> predictions, baselines;
  ReferenceFlags reference;
  PredictionFlags prediction;
  BackendFlag backend;
  OutputFlags output;
  OutputFileFlags files;
  TableFlags table;
};

absl::Status PrintProtocols() {
  std::string text;
  for (const Protocol& protocol : ListProtocols()) {
    ASSIGN_OR_RETURN(const MetricSet metric_set,
                     MetricSet::Create(protocol.name, {protocol.settings}));
    ASSIGN_OR_RETURN(const PredictionFormat format, GetPredictionFormat(metric_set));
    std::vector<std::string> metric_names;
    for (const v1::Metric& metric : metric_set.GetDescriptors())
      metric_names.push_back(metric.name());
    std::string flags = FormatSettings(protocol.settings);
    if (!protocol.reference_glob.empty())
      absl::StrAppend(&flags, " --reference-glob '", protocol.reference_glob, "'");
    absl::StrAppend(&text, protocol.name, ": ", protocol.summary,
                    "\n  predictions: ", format.description,
                    "\n  settings:    ", flags.empty() ? "none" : flags,
                    "\n  metrics:     ", absl::StrJoin(metric_names, ", "), "; ranked by ",
                    protocol.rank_by, "\n\n");
  }
  return PrintOutput(text);
}

absl::StatusOr<std::unique_ptr<Reference>> OpenRequestedReference(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const ReferenceIndex index,
                   arguments.reference.MakeIndexForProtocol(arguments.protocol));
  ASSIGN_OR_RETURN(const MetricSet metric_set, CreateMetricSet(index));
  if (!arguments.rank_by.empty()) RETURN_IF_ERROR(metric_set.CheckRankBy(arguments.rank_by));
  return arguments.cache.empty() ? OpenReference(index)
                                 : OpenCachedReference(index, arguments.cache);
}

// The reference's own files are not predictions, unless both arguments name the same path.
absl::StatusOr<PredictionFiles> OpenPredictions(const Arguments& arguments,
                                                const ReferenceIndex& reference,
                                                const std::string& path, FileTree& tree) {
  std::vector<std::string> removed_names;
  if (GetFileId(arguments.reference.path) != GetFileId(path))
    removed_names = tree.RemoveFiles(
        std::span(reference.source_file_ids().data(), reference.source_file_ids().size()));
  absl::StatusOr<PredictionFiles> files = PredictionFiles::Match(
      reference, arguments.prediction.ToProto(), tree.listing(), ScoringMode::kOffline);
  if (!files.ok() && !removed_names.empty()) {
    return MakeInputError(files.status().message(),
                          "\nThese are the reference's own files, and so not predictions: ",
                          JoinTruncated(removed_names));
  }
  RETURN_IF_ERROR(files.status());
  ASSIGN_OR_RETURN(std::vector<FileRegion> regions,
                   tree.LocateFiles(files->GetMatchedFileIndices()));
  RETURN_IF_ERROR(files->Open(std::move(regions)));
  return files;
}

// Reports the input errors of all `paths` together.
absl::StatusOr<std::vector<NamedPredictions>> OpenAllPredictions(
    const Arguments& arguments, const ReferenceIndex& reference,
    const std::vector<NamedPath>& paths, std::vector<FileTree>& trees) {
  std::vector<NamedPredictions> predictions;
  std::vector<std::string> input_errors;
  for (auto&& [path, tree] : std::views::zip(paths, trees)) {
    absl::StatusOr<PredictionFiles> files = OpenPredictions(arguments, reference, path.path, tree);
    if (files.ok()) {
      predictions.push_back({path.name, *std::move(files)});
    } else if (paths.size() > 1 && IsInputError(files.status())) {
      input_errors.push_back(absl::StrCat(path.path, ": ", files.status().message()));
    } else {
      return files.status();
    }
  }
  RETURN_IF_ERROR(CombineErrors(input_errors));
  return predictions;
}

// Merges the scores into `results`, which has an element for each of `predictions`.
absl::Status ScorePredictions(const Arguments& arguments, Reference& reference,
                              std::span<const NamedPredictions> predictions,
                              std::vector<v1::Result>& results) {
  BackendChoice choice = arguments.backend.choice();
  double gpu_savings = 0;
  for (const NamedPredictions& set : predictions) gpu_savings += set.files.EstimateGpuSavings();
  if (choice == BackendChoice::kAuto && gpu_savings < kMinGpuSavingsSeconds)
    choice = BackendChoice::kCpu;
  ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend,
                   CreateBackend(choice, [](const std::string& reason) {
                     PrintDiagnostic("scoring on the CPU, because " + reason);
                   }));
  ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes,
                   ScoreInLockstep(reference, predictions, *backend, MakeFrameProgress("scoring")));
  std::map<std::string, const SequenceInfo*> sequences;
  for (const SequenceInfo& sequence : reference.index().sequences())
    sequences[sequence.name()] = &sequence;
  for (auto&& [outcome, result] : std::views::zip(outcomes, results)) {
    auto labels = std::move(*result.mutable_labels());
    ASSIGN_OR_RETURN(result, ComputeFullResult(outcome));
    *result.mutable_labels() = std::move(labels);
    if (!arguments.rank_by.empty()) result.set_rank_by(arguments.rank_by);
    for (v1::Sequence& sequence : *result.mutable_sequences())
      *sequence.mutable_labels() = sequences.at(sequence.name())->labels();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::Result>> ReadBaselines(const Arguments& arguments,
                                                      const std::vector<NamedPath>& paths) {
  std::vector<v1::Result> baselines;
  if (arguments.baselines.empty()) return baselines;
  for (const NamedPath& path : paths) {
    if (path.name == paths[0].name) continue;
    return MakeInputError("--baseline gates one method, but there are ", paths[0].name, " and ",
                          path.name, "; give repeated runs one name, as in new=PATH new=PATH");
  }
  for (const std::string& path : arguments.baselines) {
    ASSIGN_OR_RETURN(baselines.emplace_back(), ReadResult(path));
    if (!arguments.rank_by.empty()) baselines.back().set_rank_by(arguments.rank_by);
  }
  RETURN_IF_ERROR(CheckBaselines(baselines, arguments.output.gate));
  return baselines;
}

absl::Status PrintScores(const Arguments& arguments, const ScoredPredictions& scored,
                         std::span<const v1::Result> baselines) {
  const OutputFlags& output = arguments.output;
  const std::vector<v1::Result>& runs = scored.methods[0].runs;
  // The JSON of one set of predictions is always a result, which other commands can read.
  if (!scored.has_table || (output.json && scored.predictions.size() == 1))
    return output.PrintResult(runs[0], baselines);
  PrintWarnings(scored.methods);
  if (!baselines.empty() && !output.json) return output.PrintComparison(baselines, runs);
  ASSIGN_OR_RETURN(
      const std::string text,
      arguments.table.FormatTable(output.json ? "json" : output.format, scored.methods));
  return baselines.empty() ? PrintOutput(text) : output.PrintComparison(baselines, runs, text);
}

absl::Status ScoreAndReport(const Arguments& arguments) {
  if (arguments.list) return PrintProtocols();
  if (arguments.protocol.empty() || arguments.predictions.empty()) {
    return MakeInputError(
        "--protocol, REFERENCE and PREDICTIONS are required. --list describes the protocols, and "
        "--help the flags.");
  }
  ASSIGN_OR_RETURN(const std::vector<NamedPath> paths, ParseNamedPaths(arguments.predictions));
  const bool has_table = paths.size() > 1 || paths[0].has_explicit_name ||
                         arguments.table.HasLayoutFlag() || arguments.output.format == "latex" ||
                         arguments.output.format == "csv";
  RETURN_IF_ERROR(
      arguments.output.CheckBaselineRequirement(!arguments.baselines.empty(), has_table));
  RETURN_IF_ERROR(arguments.table.Validate());
  ASSIGN_OR_RETURN(const std::vector<v1::Result> baselines, ReadBaselines(arguments, paths));
  std::vector<v1::Result> results(paths.size());
  std::vector<FileTree> trees;
  for (auto&& [path, result] : std::views::zip(paths, results)) {
    if (path.has_explicit_name) (*result.mutable_labels())[kMethodLabel] = path.name;
    RETURN_IF_ERROR(ApplyLabelFlags(arguments.table.labels, path.name, paths, result));
    ASSIGN_OR_RETURN(trees.emplace_back(), FileTree::Open(path.path));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Reference> reference, OpenRequestedReference(arguments));
  ASSIGN_OR_RETURN(const std::vector<NamedPredictions> predictions,
                   OpenAllPredictions(arguments, reference->index(), paths, trees));
  RETURN_IF_ERROR(arguments.files.Validate(
      reference->index(), predictions[0].files.metric_set().frame_kind(), arguments.table));
  RETURN_IF_ERROR(ScorePredictions(arguments, *reference, predictions, results));
  ASSIGN_OR_RETURN(const std::vector<Method> methods, GroupRuns(paths, std::move(results)));
  // PrintScores() reports a failed comparison.
  absl::StatusOr<v1::Comparison> comparison;
  if (!baselines.empty() && !arguments.files.report_path.empty())
    comparison = CompareResults(baselines, methods[0].runs, arguments.output.gate);
  const ScoredPredictions scored{*reference, predictions, methods,
                                 comparison.ok() ? &*comparison : nullptr, has_table};
  absl::Status status = arguments.files.WriteFiles(scored, arguments.table);
  if (status.ok() && has_table)
    status = ComputeMethodTable(methods, arguments.table.options).status();
  if (status.ok()) return PrintScores(arguments, scored, baselines);
  // Scoring may have taken hours, so an invalid output flag or path does not discard the scores.
  ASSIGN_OR_RETURN(const std::string text, TableFlags().FormatTable("table", methods));
  PrintDiagnostic("the requested output failed. The overall scores are:\n" + text);
  return status;
}

absl::Status RunScorer(const Arguments& arguments) {
  absl::Status status = ScoreAndReport(arguments);
  if (std::error_code error;
      !absl::IsDataLoss(status) || !std::filesystem::remove(arguments.cache, error))
    return status;
  PrintDiagnostic(absl::StrCat(status.message(), ". Preparing it again."));
  return ScoreAndReport(arguments);
}

void DeclareFlags(Command program) {
  Arguments& arguments = program.SetHandler(RunScorer);
  program.AddOption("REFERENCE", &arguments.reference.path,
                    "A directory in any layout, or one stack");
  program.AddOption("PREDICTIONS", &arguments.predictions,
                    "[NAME=]PATH of a directory, a stack or a .zip; several give a table");
  program.AddOption("--protocol", &arguments.protocol, "What to score, and how")
      .SetValueName("NAME");
  program.AddOption("--list", &arguments.list, "Describe the protocols and their settings");
  arguments.backend.Declare(program);
  program
      .AddOption("--cache", &arguments.cache,
                 "Cache the prepared reference in this file, and reuse it while it is current")
      .SetValueName("FILE");
  arguments.prediction.Declare(program);
  arguments.output.Declare(program, {"csv"});
  program
      .AddOption("--baseline", &arguments.baselines,
                 "Compare with this result, and exit 1 if worse; repeat it for several runs")
      .SetValueName("BASE.json")
      .SetGroup("Output");
  program.AddOption("--rank-by", &arguments.rank_by, "The metric that --baseline compares")
      .SetValueName("METRIC")
      .SetGroup("Output");
  arguments.files.Declare(program);
  arguments.table.Declare(program, /*can_plot_trajectories=*/true);
  arguments.reference.Declare(program);
  program.SetExamples(
      {"endoeval-score --protocol imed-nvs imed/test renders/",
       "endoeval-score --protocol imed-nvs imed/test checkpoints/*/renders --format latex",
       "endoeval-score --protocol scared-depth --kind inverse-depth --json "
       "gt_depths.npz disps.npy > base.json",
       "endoeval-score --protocol scared-depth --kind inverse-depth --baseline "
       "base.json gt_depths.npz new.npy"});
}

}  // namespace
}  // namespace endoeval

int main(int argc, char** argv) {
  return endoeval::RunProgram("endoeval-score",
                              "Scores predictions against a reference, with no server.",
                              endoeval::DeclareFlags, argc, argv);
}
