#include "client/commands.h"
#include "report/table_flags.h"

namespace endoeval {
namespace {

struct TableArguments {
  std::vector<std::string> results;
  std::string format = "table";
  bool json = false;
  TableFlags table;
  ServerFlags server;
};

// Adds the method, labels and frame rates of submission `id` to its `result`, as labels.
absl::Status AddSubmissionLabels(const ServerFlags& server, int id, v1::Result& result) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(server));
  ASSIGN_OR_RETURN(const v1::SubmissionUpdate update,
                   GetSubmission(*connection, id, /*wait=*/false));
  const v1::Details& details = update.submission().details();
  auto& labels = *result.mutable_labels() = details.labels();
  labels[kMethodLabel] = details.method();
  if (details.has_training_fps()) labels["training_fps"] = absl::StrCat(details.training_fps());
  if (details.has_rendering_fps()) labels["rendering_fps"] = absl::StrCat(details.rendering_fps());
  return absl::OkStatus();
}

absl::Status RunTable(const TableArguments& arguments) {
  RETURN_IF_ERROR(arguments.table.Validate());
  ASSIGN_OR_RETURN(std::vector<NamedPath> paths, ParseNamedPaths(arguments.results));
  std::vector<v1::Result> results;
  for (NamedPath& path : paths) {
    ASSIGN_OR_RETURN(v1::Result result, LoadResult(arguments.server, path.path));
    if (const std::optional<int> id = ParseSubmissionId(path.path))
      RETURN_IF_ERROR(AddSubmissionLabels(arguments.server, *id, result));
    if (!path.has_explicit_name && result.labels().contains(kMethodLabel))
      path.name = result.labels().at(kMethodLabel);
    results.push_back(std::move(result));
  }
  for (size_t i = 0; i < paths.size(); ++i)
    RETURN_IF_ERROR(ApplyLabelFlags(arguments.table.labels, paths[i].name, paths, results[i]));
  ASSIGN_OR_RETURN(const std::vector<Method> methods,
                   GroupRuns(paths, std::move(results), arguments.table.options.by));
  ASSIGN_OR_RETURN(
      const std::string text,
      arguments.table.FormatTable(arguments.json ? "json" : arguments.format, methods));
  RETURN_IF_ERROR(arguments.table.WritePlot(methods));
  PrintWarnings(methods);
  return PrintOutput(text);
}

}  // namespace

void DeclareTableCommand(Command program) {
  Command command =
      program.AddSubcommand("table", "Tabulate and plot the results of several methods");
  TableArguments& arguments = command.SetHandler(RunTable);
  command
      .AddOption("RESULTS", &arguments.results,
                 "[NAME=]FILE or [NAME=]ID; results that share a name are repeated runs")
      .SetRequired();
  command.AddOption("--format", &arguments.format, "Output format").SetChoices(ListTableFormats());
  command.AddOption("--json", &arguments.json, "Print JSON");
  arguments.table.Declare(command);
  arguments.server.Declare(command);
  command.SetExamples(
      {"endoeval table --format latex ours=seed1.json ours=seed2.json baseline.json",
       "endoeval table --by corruption --plot severity.svg results/*.json"});
}

}  // namespace endoeval
