#include "report/challenge_tables.h"
#include "report/json.h"
#include "report/listings.h"
#include "report/score_tables.h"
#include "server/admin/moderation.h"
#include "server/leaderboard/leaderboard_cache.h"
#include "server/submission/submission_catalog.h"
#include "tools/commands.h"

namespace endoeval {
namespace {

struct LeaderboardArguments {
  DataFlags data;
  std::string name, challenge, team, reason, filter, format = "table";
  int id = 0;
  bool json = false, preview_final = false, undo = false;
};

absl::Status RunBenchmarks(const LeaderboardArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> benchmarks,
                   MakeCatalog(*context).ListBenchmarks(Principal::MakeOrganiser()));
  return PrintOutput(arguments.json ? FormatJsonList("benchmarks", benchmarks)
                                    : FormatBenchmarks(benchmarks));
}

absl::Status RunSubmissions(const LeaderboardArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> benchmarks,
                   MakeCatalog(*context).ListBenchmarks(Principal::MakeOrganiser()));
  ASSIGN_OR_RETURN(const std::vector<v1::Submission> submissions,
                   MakeCatalog(*context).ListSubmissions(Principal::MakeOrganiser(),
                                                         {arguments.name, arguments.team}));
  return PrintOutput(arguments.json ? FormatJsonList("submissions", submissions)
                                    : FormatSubmissions(submissions, benchmarks));
}

absl::Status RunRefusals(const LeaderboardArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const std::vector<v1::Refusal> refusals,
                   MakeCatalog(*context).ListRefusals(Principal::MakeOrganiser(), arguments.team));
  return PrintOutput(arguments.json ? FormatJsonList("refusals", refusals)
                                    : FormatRefusals(refusals));
}

absl::Status RunResults(const LeaderboardArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  ASSIGN_OR_RETURN(const std::vector<v1::Result> results,
                   ListFullResults(context->database(), arguments.id));
  return PrintOutput(FormatJsonList("results", results));
}

// The long format of challengeR's as.challenge(): one row per task, algorithm and case.
absl::StatusOr<std::string> FormatCasesCsv(ChallengeContext& context,
                                           const v1::Leaderboard& leaderboard,
                                           const LeaderboardArguments& arguments) {
  TextTable table{{{"task", "algorithm", "case", "value"}}};
  for (const v1::Entry& entry : leaderboard.entries()) {
    if (entry.baseline() || entry.late()) continue;
    ASSIGN_OR_RETURN(
        const v1::Result result,
        GetUnredactedResult(context.database(), context.references(), entry.submission(),
                            arguments.filter, arguments.preview_final));
    for (const v1::Metric& metric : result.metric_descriptions()) {
      for (const v1::Sequence& sequence : result.sequences()) {
        if (!sequence.metrics().contains(metric.name())) continue;
        table.rows.push_back({metric.name(), entry.team(), sequence.name(),
                              MakeNumberCell(FormatExact(sequence.metrics().at(metric.name())))});
      }
    }
  }
  return table.FormatCsv();
}

absl::Status PrintOverallRanking(ChallengeContext& context, const LeaderboardArguments& arguments) {
  if (arguments.format == "cases" || !arguments.filter.empty())
    return MakeInputError("--format cases and --filter need --name, not --challenge");
  ASSIGN_OR_RETURN(
      const RankedChallenge ranked,
      LeaderboardCache(context.database(), context.references())
          .GetChallenge(Principal::MakeOrganiser(), arguments.challenge, arguments.preview_final));
  return PrintOutput(FormatChallenge(arguments.json ? "json" : arguments.format, ranked.challenge));
}

absl::Status RunLeaderboard(const LeaderboardArguments& arguments) {
  if (arguments.name.empty() == arguments.challenge.empty())
    return MakeInputError("specify either --name or --challenge");
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  if (arguments.name.empty()) return PrintOverallRanking(*context, arguments);
  ASSIGN_OR_RETURN(const auto leaderboard,
                   LeaderboardCache(context->database(), context->references())
                       .GetLeaderboard(Principal::MakeOrganiser(), arguments.name, arguments.filter,
                                       arguments.preview_final));
  const std::string format =
      arguments.json && arguments.format != "cases" ? "json" : arguments.format;
  // The other formats have a title that says so.
  if (arguments.preview_final && (format == "json" || format == "csv" || format == "cases"))
    PrintDiagnostic("these are the final standings");
  if (format != "cases")
    return PrintOutput(FormatLeaderboard(format, *leaderboard, arguments.preview_final));
  ASSIGN_OR_RETURN(const std::string csv, FormatCasesCsv(*context, *leaderboard, arguments));
  return PrintOutput(csv);
}

absl::Status RunHide(const LeaderboardArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  RETURN_IF_ERROR(SetSubmissionHidden(context->database(), arguments.id, !arguments.undo,
                                      context->clock(), arguments.reason));
  return PrintOutput(absl::StrCat("Submission ", arguments.id,
                                  arguments.undo ? " is no longer hidden.\n" : " is hidden.\n"));
}

absl::Status RunCancel(const LeaderboardArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  RETURN_IF_ERROR(MakeCatalog(*context).CancelSubmission(Principal::MakeOrganiser(), arguments.id));
  return PrintOutput(absl::StrCat("Submission ", arguments.id, " is cancelled.\n"));
}

}  // namespace

void DeclareLeaderboardCommands(Command program) {
  auto [benchmarks, benchmarks_arguments] =
      DeclareDataCommand(program, "benchmarks", "List the benchmarks", RunBenchmarks);
  benchmarks.AddOption("--json", &benchmarks_arguments.json, "Print JSON");

  auto [submissions, submissions_arguments] =
      DeclareDataCommand(program, "submissions", "List all teams' submissions", RunSubmissions);
  submissions
      .AddOption("--name", &submissions_arguments.name,
                 "List only the submissions to this benchmark")
      .SetValueName("NAME");
  submissions
      .AddOption("--team", &submissions_arguments.team, "List only the submissions of this team")
      .SetValueName("TEAM");
  submissions.AddOption("--json", &submissions_arguments.json, "Print JSON");

  auto [refusals, refusals_arguments] = DeclareDataCommand(
      program, "refusals", "List each team's latest refused attempts, with their causes",
      RunRefusals);
  refusals.AddOption("--team", &refusals_arguments.team, "List only the refusals of this team")
      .SetValueName("TEAM");
  refusals.AddOption("--json", &refusals_arguments.json, "Print JSON");

  auto [results, results_arguments] = DeclareDataCommand(
      program, "results",
      "Print a submission's full results as JSON, one for each reference version", RunResults);
  results.AddOption("ID", &results_arguments.id, "The submission id").SetRequired();

  auto [leaderboard, leaderboard_arguments] = DeclareDataCommand(
      program, "leaderboard", "Show or export a benchmark's standings", RunLeaderboard);
  std::vector<std::string> formats = ListTableFormats();
  formats.emplace_back("cases");
  leaderboard.AddOption("--name", &leaderboard_arguments.name, "The benchmark name")
      .SetValueName("NAME");
  leaderboard
      .AddOption("--challenge", &leaderboard_arguments.challenge,
                 "Show this challenge's overall ranking instead")
      .SetValueName("NAME");
  leaderboard.AddOption("--final", &leaderboard_arguments.preview_final,
                        "Preview the final standings before the reveal");
  leaderboard
      .AddOption("--filter", &leaderboard_arguments.filter,
                 "Rank only on the sequences with this label")
      .SetValueName("LABEL=VALUE");
  leaderboard
      .AddOption("--format", &leaderboard_arguments.format,
                 "`cases` is per-sequence CSV for challengeR")
      .SetChoices(formats);
  leaderboard.AddOption("--json", &leaderboard_arguments.json, "Print JSON");
  leaderboard.SetExamples(
      {"endoeval-server leaderboard --data data --name imed-nvs --final --format cases > "
       "cases.csv"});

  auto [hide, hide_arguments] =
      DeclareDataCommand(program, "hide", "Hide an entry from the leaderboard", RunHide);
  hide.AddOption("ID", &hide_arguments.id, "The submission id").SetRequired();
  hide.AddOption("--reason", &hide_arguments.reason, "The reason, which only the entry's team sees")
      .SetValueName("TEXT");
  hide.AddOption("--undo", &hide_arguments.undo, "Unhide the entry");

  auto [cancel, cancel_arguments] = DeclareDataCommand(
      program, "cancel", "Cancel a queued or running submission, and refund its quota", RunCancel);
  cancel.AddOption("ID", &cancel_arguments.id, "The submission id").SetRequired();
}

}  // namespace endoeval
