
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/commands.h"
#include "client/upload.h"
#include "proto/details.h"
#include "report/comparison.h"
#include "report/flags.h"
#include "report/json.h"
#include "report/listings.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

struct DetailFlags {
  std::optional<std::string> method, description;
  std::vector<std::string> links, labels;
  std::optional<double> training_fps, rendering_fps;

  void Declare(Command command) {
    const char* group = "Submission details";
    command.AddOption("--method", &method, "Method name").SetValueName("TEXT").SetGroup(group);
    command.AddOption("--description", &description, "Short description of the method")
        .SetValueName("TEXT")
        .SetGroup(group);
    command.AddOption("--link", &links, "URL of a paper or code; may be repeated")
        .SetValueName("URL")
        .SetGroup(group);
    command.AddOption("--label", &labels, "Label such as commit=3f2a1c; may be repeated")
        .SetValueName("NAME=VALUE")
        .SetGroup(group);
    command
        .AddOption("--training-fps", &training_fps, "Training frame rate, shown as self-reported")
        .SetValueName("X")
        .SetGroup(group);
    command
        .AddOption("--rendering-fps", &rendering_fps,
                   "Rendering frame rate, shown as self-reported")
        .SetValueName("X")
        .SetGroup(group);
  }

  bool HasAnyValue() const {
    return method || description || !links.empty() || !labels.empty() || training_fps ||
           rendering_fps;
  }

  absl::Status ApplyTo(v1::Details& details) const {
    if (method) details.set_method(*method);
    if (description) details.set_description(*description);
    if (!links.empty()) details.mutable_links()->Assign(links.begin(), links.end());
    for (const std::string& label : labels) {
      const std::pair<std::string, std::string> name_and_value =
          absl::StrSplit(label, absl::MaxSplits('=', 1));
      if (!absl::StrContains(label, '='))
        return MakeInputError("--label: expected NAME=VALUE, got '", label, "'");
      if (name_and_value.second.empty() &&
          details.mutable_labels()->erase(name_and_value.first) > 0)
        continue;
      (*details.mutable_labels())[name_and_value.first] = name_and_value.second;
    }
    if (training_fps) details.set_training_fps(*training_fps);
    if (rendering_fps) details.set_rendering_fps(*rendering_fps);
    // The server repeats this check; running it here reports an input error before the upload.
    return CheckDetails(details);
  }
};

struct SubmitArguments {
  std::string benchmark, predictions;
  bool check_only = false, is_private = false, no_wait = false;
  ServerFlags server;
  DetailFlags details;
  PredictionFlags prediction;
  BaselineFlags baseline;
  OutputFlags output;
};

// Loads --baseline and verifies that it is comparable, before any quota is consumed.
absl::StatusOr<std::vector<v1::Result>> LoadBaselines(Connection& connection,
                                                      const SubmitArguments& arguments) {
  ASSIGN_OR_RETURN(
      std::vector<v1::Result> baselines,
      arguments.baseline.LoadResults(arguments.server, SanitizeText(arguments.benchmark)));
  if (baselines.empty()) return baselines;
  RETURN_IF_ERROR(CheckBaselines(baselines, arguments.output.gate));
  ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> benchmarks, ListBenchmarks(connection));
  for (const v1::Benchmark& benchmark : benchmarks) {
    if (benchmark.name() == arguments.benchmark)
      RETURN_IF_ERROR(CheckBaselineCompatibility(baselines[0], benchmark));
  }
  return baselines;
}

absl::Status RunSubmit(const SubmitArguments& arguments) {
  if (!arguments.details.method && !arguments.check_only)
    return MakeInputError("--method is required unless --check is set");
  const bool has_baseline = !arguments.baseline.sources.empty();
  if (has_baseline && (arguments.check_only || arguments.no_wait))
    return MakeInputError(
        "--baseline requires scores and cannot be combined with --check or --no-wait");
  RETURN_IF_ERROR(arguments.output.CheckBaselineRequirement(has_baseline));
  v1::SubmitRequest request;
  request.set_private_(arguments.is_private);
  if (arguments.details.method)
    RETURN_IF_ERROR(arguments.details.ApplyTo(*request.mutable_details()));
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Result> baselines, LoadBaselines(*connection, arguments));
  v1::FileList file_list;
  file_list.set_benchmark(SanitizeText(arguments.benchmark));
  *file_list.mutable_options() = arguments.prediction.ToProto();
  file_list.set_check_only(arguments.check_only);

  ASSIGN_OR_RETURN(const v1::SubmitResponse response,
                   UploadAndSubmit(*connection, arguments.predictions, file_list, request));
  const v1::Submission& submission = response.submission();
  if (response.repeated() && !arguments.check_only) {
    PrintDiagnostic(absl::StrCat("these files duplicate submission ", submission.id(), " (",
                                 submission.details().method(), ", ", FormatState(submission),
                                 "); no quota was used and nothing was changed. `endoeval edit ",
                                 submission.id(), "` changes its details or visibility."));
    if (arguments.is_private && !submission.private_()) {
      return MakeInputError("--private was not applied: submission ", submission.id(),
                            " is already public. `endoeval edit ", submission.id(),
                            " --private` removes it from the leaderboard.");
    }
  } else if (!arguments.check_only) {
    PrintDiagnostic(absl::StrCat("accepted as submission ", submission.id()));
  }
  if (arguments.no_wait)
    return PrintOutput(arguments.output.json ? ToJson(submission)
                                             : absl::StrCat(submission.id(), "\n"));
  ASSIGN_OR_RETURN(const v1::Result result, AwaitResult(*connection, submission.id()));
  if (!arguments.check_only) return arguments.output.PrintResult(result, baselines);
  for (const std::string& warning : result.warnings()) PrintDiagnostic("warning: " + warning);
  return PrintOutput(arguments.output.json ? ToJson(result)
                                           : "These files would be accepted. No quota was used.\n");
}

struct EditArguments {
  int id = 0;
  std::optional<bool> is_private, is_withdrawn, is_final;
  bool json = false;
  ServerFlags server;
  DetailFlags details;
};

absl::Status RunEdit(const EditArguments& arguments) {
  if (!arguments.details.HasAnyValue() && !arguments.is_private && !arguments.is_withdrawn &&
      !arguments.is_final) {
    return MakeInputError("no change specified; see --help for the editable fields");
  }
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  v1::UpdateSubmissionRequest request;
  request.set_id(arguments.id);
  if (arguments.is_private) request.set_private_(*arguments.is_private);
  if (arguments.is_withdrawn) request.set_withdrawn(*arguments.is_withdrawn);
  if (arguments.is_final) request.set_final(*arguments.is_final);
  ASSIGN_OR_RETURN(const v1::SubmissionUpdate current,
                   GetSubmission(*connection, arguments.id, /*wait=*/false));
  if (arguments.details.HasAnyValue()) {
    RETURN_IF_ERROR(
        arguments.details.ApplyTo(*request.mutable_details() = current.submission().details()));
  }
  ASSIGN_OR_RETURN(const v1::Submission submission, UpdateSubmission(*connection, request));
  if (current.submission().final() && !submission.final() && !arguments.is_final)
    PrintDiagnostic(
        "the submission is no longer your final entry; once it is on the leaderboard again, select "
        "it with --final");
  if (arguments.json) return PrintOutput(ToJson(submission));
  return PrintOutput(
      SanitizeText(absl::StrCat("submission ", submission.id(), " (", submission.details().method(),
                                "): ", FormatState(submission))) +
      "\n");
}

void DeclareSubmitFlags(Command command) {
  SubmitArguments& arguments = command.SetHandler(RunSubmit);
  command.AddOption("BENCHMARK", &arguments.benchmark, "Benchmark name").SetRequired();
  command.AddOption("PREDICTIONS", &arguments.predictions, "A directory, a stack or a .zip")
      .SetRequired();
  command.AddOption("--check", &arguments.check_only,
                    "Validate only: no score, no leaderboard entry, no quota used");
  command.AddOption("--no-wait", &arguments.no_wait,
                    "Print the submission id without waiting for the result");
  arguments.details.Declare(command);
  command
      .AddOption("--private", &arguments.is_private, "Exclude the submission from the leaderboard")
      .SetGroup("Submission details");
  arguments.prediction.Declare(command);
  arguments.output.Declare(command);
  arguments.baseline.Declare(command);
  arguments.server.Declare(command);
  command.SetExamples({"endoeval submit imed-nvs renders/ --check",
                       "endoeval submit imed-nvs renders/ --method 'Endo-4DGS'",
                       "endoeval submit nightly out/ --method ours --label branch=main "
                       "--baseline branch=main"});
}

void DeclareEditFlags(Command command) {
  EditArguments& arguments = command.SetHandler(RunEdit);
  command.AddOption("ID", &arguments.id, "Submission id").SetRequired();
  command.AddOption("--final,!--not-final", &arguments.is_final,
                    "Select the submission for the final ranking");
  command.AddOption("--private,!--public", &arguments.is_private,
                    "Exclude the submission from the leaderboard");
  command.AddOption("--withdraw,!--restore", &arguments.is_withdrawn,
                    "Withdraw the submission; the quota is not refunded");
  command.AddOption("--json", &arguments.json, "Print JSON");
  arguments.details.Declare(command);
  arguments.server.Declare(command);
  command.SetExamples({"endoeval edit 17 --final",
                       "endoeval edit 12 --link https://example.org/paper  # replaces all links",
                       "endoeval edit 12 --label note=  # removes that label"});
}

}  // namespace

void DeclareSubmitCommands(Command program) {
  DeclareSubmitFlags(
      program.AddSubcommand("submit", "Upload predictions, and wait for their scores"));
  DeclareEditFlags(program.AddSubcommand(
      "edit", "Change a submission's details, visibility or final selection, or withdraw it"));
}

}  // namespace endoeval
