#include <set>

#include "base/text.h"
#include "report/challenge_tables.h"
#include "report/json.h"
#include "report/score_tables.h"
#include "server/admin/prediction_export.h"
#include "server/web/stability_report.h"
#include "server/web/static_site.h"
#include "tools/commands.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

constexpr std::pair<const char*, const char*> kTableFormats[] = {
    {"csv", ".csv"}, {"json", ".json"}, {"latex", ".tex"}, {"markdown", ".md"}};

struct ExportArguments {
  DataFlags data;
  std::string output_directory, challenge;
  std::vector<std::string> teams;
};

class Exporter {
 public:
  Exporter(ChallengeContext& context, const ExportArguments& arguments)
      : context_(context),
        arguments_(arguments),
        root_(arguments.output_directory),
        catalog_(MakeCatalog(context)),
        leaderboards_(context.database(), context.references()) {}

  // Returns a summary.
  absl::StatusOr<std::string> WriteAll() {
    ASSIGN_OR_RETURN(std::vector<v1::Challenge> challenges,
                     catalog_.ListChallenges(Principal::MakeOrganiser()));
    ASSIGN_OR_RETURN(benchmarks_, catalog_.ListBenchmarks(Principal::MakeOrganiser()));
    if (const std::string& name = arguments_.challenge; !name.empty()) {
      ASSIGN_OR_RETURN(v1::Challenge selected,
                       catalog_.FindChallenge(Principal::MakeOrganiser(), name));
      challenges = {std::move(selected)};
      std::erase_if(benchmarks_,
                    [&](const v1::Benchmark& benchmark) { return benchmark.challenge() != name; });
    }
    for (const std::string& team : arguments_.teams) RETURN_IF_ERROR(WritePredictions(team));
    for (const v1::Benchmark& benchmark : benchmarks_)
      RETURN_IF_ERROR(WriteBenchmark(benchmark.name()));
    for (const v1::Challenge& challenge : challenges)
      RETURN_IF_ERROR(WriteChallenge(challenge.name()));
    Router router(catalog_, TeamAccounts(context_.database(), context_.clock), leaderboards_, {});
    ASSIGN_OR_RETURN(
        const int file_count,
        WriteStaticSite(router, arguments_.challenge.empty() ? "/" : "/c/" + arguments_.challenge,
                        root_ / "site"));
    return absl::StrCat(
        "Wrote ", (root_ / "site").string(), ", a public site of ", FormatCount(file_count, "file"),
        ".\nFor the organisers: the tables and stability reports of ",
        FormatCount(std::ssize(benchmarks_), "benchmark"), " and ",
        FormatCount(std::ssize(challenges), "challenge"),
        arguments_.teams.empty()
            ? ""
            : ", and the files of " + FormatCount(std::ssize(exported_ids_), "submission"),
        ".\n");
  }

 private:
  absl::Status WriteReport(const fs::path& name, const ReportFiles& files) const {
    for (const auto& [file_name, contents] : files)
      RETURN_IF_ERROR(ReplaceFile(root_ / "stability" / name / file_name, AsBytes(contents)));
    return absl::OkStatus();
  }

  absl::Status WriteTables(const std::string& name,
                           absl::FunctionRef<std::string(const char* format)> format_table) const {
    for (const auto& [format, extension] : kTableFormats)
      RETURN_IF_ERROR(
          ReplaceFile(root_ / "tables" / (name + extension), AsBytes(format_table(format))));
    return absl::OkStatus();
  }

  absl::Status WriteBenchmark(const std::string& name) {
    ASSIGN_OR_RETURN(const auto leaderboard,
                     leaderboards_.GetLeaderboard(Principal::MakeOrganiser(), name));
    ASSIGN_OR_RETURN(const auto standings,
                     leaderboards_.GetStandings(Principal::MakeOrganiser(), name));
    if (WithholdsScores(standings->benchmark.rules()))
      PrintDiagnostic(absl::StrCat("warning: ", name,
                                   " has no scores in the export, because it is not revealed"));
    RETURN_IF_ERROR(WriteTables(
        name, [&](const char* format) { return FormatLeaderboard(format, *leaderboard); }));
    return standings->ranked.empty() ? absl::OkStatus()
                                     : WriteReport(name, MakeStabilityReport(*standings));
  }

  // A benchmark's name cannot contain '+'.
  absl::Status WriteChallenge(const std::string& name) {
    ASSIGN_OR_RETURN(const RankedChallenge ranked,
                     leaderboards_.GetChallenge(Principal::MakeOrganiser(), name));
    RETURN_IF_ERROR(WriteTables(name + "+overall", [&](const char* format) {
      return FormatChallenge(format, ranked.challenge);
    }));
    return ranked.challenge.overall().empty()
               ? absl::OkStatus()
               : WriteReport(name + "+overall", MakeStabilityReport(ranked));
  }

  absl::Status WritePredictions(const std::string& team) {
    ASSIGN_OR_RETURN(const std::vector<v1::Submission> submissions,
                     catalog_.ListSubmissions(Principal::MakeOrganiser(), {.team = team}));
    for (const v1::Submission& submission : submissions) {
      if (submission.state() != v1::Submission::SCORED || exported_ids_.contains(submission.id()) ||
          !std::ranges::contains(benchmarks_, submission.benchmark(), &v1::Benchmark::name))
        continue;
      const fs::path directory =
          root_ / "predictions" / submission.benchmark() / absl::StrCat(submission.id());
      const absl::StatusOr<v1::PredictionOptions> options =
          ExportPredictions(context_.directory(), submission.id(), directory);
      if (absl::IsDataLoss(options.status())) {
        PrintDiagnostic(absl::StrCat("warning: omitted submission ", submission.id(), ": ",
                                     options.status().message()));
        continue;
      }
      RETURN_IF_ERROR(options.status());
      RETURN_IF_ERROR(
          ReplaceFile(directory.string() + ".json",
                      AsBytes(absl::StrCat("{\"submission\": ", ToJson(submission),
                                           ", \"options\": ", ToJson(*options), "}\n"))));
      exported_ids_.insert(submission.id());
    }
    return absl::OkStatus();
  }

  ChallengeContext& context_;
  const ExportArguments& arguments_;
  fs::path root_;
  SubmissionCatalog catalog_;
  LeaderboardCache leaderboards_;
  std::vector<v1::Benchmark> benchmarks_;
  std::set<int> exported_ids_;
};

absl::Status RunExport(const ExportArguments& arguments) {
  const fs::path root = arguments.output_directory;
  std::error_code error;
  // Files of an earlier export could show an entry that has since been hidden.
  if (root.empty() ||
      (fs::exists(root, error) && !(fs::is_directory(root, error) && fs::is_empty(root, error))))
    return MakeInputError("'", root.string(), "': expected a new or empty directory");
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  if (fs::create_directories(root, error)) fs::permissions(root, fs::perms::owner_all, error);
  if (error) return MakeInputError(root.string(), ": cannot create directory: ", error.message());
  const absl::StatusOr<std::string> summary = Exporter(*context, arguments).WriteAll();
  if (summary.ok()) return PrintOutput(*summary);
  for (const char* part : {"site", "tables", "stability", "predictions"})
    fs::remove_all(root / part, error);
  return summary.status();
}

}  // namespace

void DeclareExportCommand(Command program) {
  auto [command, arguments] = DeclareDataCommand(
      program, "export", "Write a static site, the tables and reports on ranking stability",
      RunExport);
  command
      .AddOption("TO", &arguments.output_directory,
                 "A new or empty directory; publish only its site/")
      .SetRequired();
  command.AddOption("--challenge", &arguments.challenge, "Export only this challenge")
      .SetValueName("NAME");
  command
      .AddOption("--team", &arguments.teams,
                 "Also write this team's scored predictions as files; may be repeated")
      .SetValueName("TEAM");
  command.SetExamples(
      {"endoeval-server export --data data archive --challenge imed --team 'Vision Lab'"});
}

}  // namespace endoeval
