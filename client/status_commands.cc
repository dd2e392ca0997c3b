#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/commands.h"
#include "report/challenge_tables.h"
#include "report/flags.h"
#include "report/json.h"
#include "report/listings.h"
#include "report/progress.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

constexpr ptrdiff_t kListedRefusalCount = 5;

struct StatusArguments {
  std::optional<int> id;
  std::string benchmark, method, challenge, format = "table";
  std::vector<std::string> labels;
  bool wait = false, json = false;
  ServerFlags server;
};

absl::Status PrintSubmission(Connection& connection, const StatusArguments& arguments) {
  if (arguments.wait) {
    ASSIGN_OR_RETURN(const v1::Result result, AwaitResult(connection, *arguments.id));
    return OutputFlags{arguments.json}.PrintResult(result);
  }
  ASSIGN_OR_RETURN(const v1::SubmissionUpdate update,
                   GetSubmission(connection, *arguments.id, /*wait=*/false));
  if (arguments.json) return PrintOutput(ToJson(update));
  const v1::Submission& submission = update.submission();
  std::string text = absl::StrCat("Submission ", submission.id(), " of ", submission.team(), " to ",
                                  submission.benchmark(), " (", submission.details().method(),
                                  "): ", FormatState(submission), "\n");
  if (!submission.message().empty()) absl::StrAppend(&text, submission.message(), "\n");
  RETURN_IF_ERROR(PrintOutput(SanitizeText(text, /*keep_lines=*/true)));
  return update.has_result() ? OutputFlags().PrintResult(update.result()) : absl::OkStatus();
}

absl::Status RunStatus(const StatusArguments& arguments) {
  if (arguments.wait && !arguments.id) return MakeInputError("--wait requires a submission id");
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  if (arguments.id) return PrintSubmission(*connection, arguments);
  ASSIGN_OR_RETURN(const std::vector<v1::Submission> submissions, ListSubmissions(*connection, ""));
  ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> benchmarks, ListBenchmarks(*connection));
  ASSIGN_OR_RETURN(std::vector<v1::Refusal> refusals, ListRefusals(*connection));
  if (arguments.json) {
    return PrintOutput(FormatJsonLists(
        {{"submissions", submissions}, {"benchmarks", benchmarks}, {"refusals", refusals}}));
  }
  std::string text =
      absl::StrCat(FormatSubmissions(submissions, benchmarks), "\n", FormatBenchmarks(benchmarks));
  if (!refusals.empty()) {
    refusals.erase(refusals.begin(),
                   refusals.end() - std::min(std::ssize(refusals), kListedRefusalCount));
    absl::StrAppend(&text, "\nThe latest refusals; --json lists more.\n", FormatRefusals(refusals));
  }
  return PrintOutput(text);
}

absl::Status RunChallenge(const StatusArguments& arguments) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  ASSIGN_OR_RETURN(const v1::Challenge challenge, GetChallenge(*connection, arguments.challenge));
  return PrintOutput(FormatChallenge(arguments.json ? "json" : arguments.format, challenge));
}

absl::Status RunCancel(const StatusArguments& arguments) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  ASSIGN_OR_RETURN(const v1::Submission submission,
                   CancelSubmission(*connection, arguments.id.value_or(0)));
  if (arguments.json) return PrintOutput(ToJson(submission));
  return PrintOutput(
      absl::StrCat("submission ", submission.id(), ": ", SanitizeText(submission.message()), "\n"));
}

absl::Status RunHistory(const StatusArguments& arguments) {
  for (const std::string& label : arguments.labels) {
    if (!label.contains('='))
      return MakeInputError("--label: expected NAME=VALUE, got '", label, "'");
  }
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  ASSIGN_OR_RETURN(std::vector<v1::Submission> submissions,
                   ListSubmissions(*connection, arguments.benchmark));
  std::erase_if(submissions, [&](const v1::Submission& submission) {
    const auto is_label_missing = [&](const std::string& label) {
      return !MatchesLabelCondition(submission.details(), label);
    };
    return submission.state() != v1::Submission::SCORED ||
           (!arguments.method.empty() && submission.details().method() != arguments.method) ||
           std::ranges::any_of(arguments.labels, is_label_missing);
  });
  if (arguments.json) return PrintOutput(FormatJsonList("submissions", submissions));
  if (submissions.empty()) return PrintOutput("No scored submission matches.\n");
  ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> benchmarks, ListBenchmarks(*connection));
  for (const v1::Benchmark& benchmark : benchmarks) {
    if (benchmark.name() == arguments.benchmark)
      RETURN_IF_ERROR(PrintOutput(FormatHistory(submissions, benchmark)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Result> AwaitResult(Connection& connection, int id) {
  std::optional<ProgressBar> progress_bar;
  int last_queue_position = 1;  // Initially 1, so that queue position 1 alone prints nothing.
  const auto show_progress = [&](const v1::Submission& submission) {
    if (submission.state() == v1::Submission::QUEUED && submission.frames_total() == 0 &&
        std::exchange(last_queue_position, submission.queue_position()) !=
            submission.queue_position()) {
      progress_bar.reset();
      PrintDiagnostic(FormatState(submission));
    }
    if (!progress_bar) progress_bar.emplace("scoring", ProgressBar::Unit::kFrames);
    progress_bar->SetProgress(submission.frames_done(), submission.frames_total());
  };
  ASSIGN_OR_RETURN(v1::SubmissionUpdate update,
                   GetSubmission(connection, id, /*wait=*/true, show_progress));
  const v1::Submission& submission = update.submission();
  if (submission.state() == v1::Submission::REFUSED) return MakeInputError(submission.message());
  if (submission.state() == v1::Submission::FAILED) return MakeInternalError(submission.message());
  for (const absl::string_view warning :
       absl::StrSplit(submission.message(), '\n', absl::SkipEmpty())) {
    update.mutable_result()->add_warnings(std::string(warning));
  }
  return std::move(*update.mutable_result());
}

void DeclareStatusCommands(Command program) {
  Command status = program.AddSubcommand(
      "status", "Show your submissions, quota and refusals, or one submission");
  StatusArguments& status_arguments = status.SetHandler(RunStatus);
  status.AddOption("ID", &status_arguments.id, "Submission id");
  status.AddOption("--wait", &status_arguments.wait,
                   "Wait for the result and print it in the format of `submit`");
  status.AddOption("--json", &status_arguments.json, "Print JSON");
  status_arguments.server.Declare(status);
  status.SetExamples({"endoeval status", "endoeval status 17 --wait --json > result.json"});

  Command challenge = program.AddSubcommand("challenge", "Show a challenge's overall ranking");
  StatusArguments& challenge_arguments = challenge.SetHandler(RunChallenge);
  challenge.AddOption("CHALLENGE", &challenge_arguments.challenge, "Challenge name").SetRequired();
  challenge.AddOption("--format", &challenge_arguments.format, "Output format")
      .SetChoices(ListTableFormats());
  challenge.AddOption("--json", &challenge_arguments.json, "Print JSON, with the tasks and phases");
  challenge_arguments.server.Declare(challenge);

  Command cancel = program.AddSubcommand(
      "cancel", "Cancel a queued or running submission or check, and refund its quota");
  StatusArguments& cancel_arguments = cancel.SetHandler(RunCancel);
  cancel.AddOption("ID", &cancel_arguments.id, "Submission id, as listed by `status`")
      .SetRequired();
  cancel.AddOption("--json", &cancel_arguments.json, "Print JSON");
  cancel_arguments.server.Declare(cancel);
  cancel.SetExamples({"endoeval cancel 17"});

  Command history = program.AddSubcommand("history", "Plot your scores on a benchmark over time");
  StatusArguments& history_arguments = history.SetHandler(RunHistory);
  history.AddOption("BENCHMARK", &history_arguments.benchmark, "Benchmark name").SetRequired();
  history.AddOption("--method", &history_arguments.method, "Filter by method name")
      .SetValueName("TEXT");
  history.AddOption("--label", &history_arguments.labels, "Filter by label; may be repeated")
      .SetValueName("NAME=VALUE");
  history.AddOption("--json", &history_arguments.json, "Print JSON");
  history_arguments.server.Declare(history);
  history.SetExamples({"endoeval history nightly --method ours --label branch=main"});
}

}  // namespace endoeval
