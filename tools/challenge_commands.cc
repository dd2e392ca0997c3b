#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/text.h"
#include "report/progress.h"
#include "tools/challenge_file.h"
#include "tools/commands.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

struct ChallengeArguments {
  DataFlags data;
  std::string file;
  bool is_dry_run = false, force = false;
};

absl::Status ApplyDefinition(const DataFlags& data, const ChallengeDefinition& definition,
                             const ChallengeArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, data.OpenContext(DataDirectory::Mode::kCreateIfMissing));
  const auto make_progress = [](const std::string& benchmark) {
    return MakeFrameProgress("preparing " + benchmark);
  };
  ASSIGN_OR_RETURN(
      const ApplySummary summary,
      ApplyChallenge(context->directory(), context->references(), definition,
                     {arguments.is_dry_run, arguments.force, make_progress}, context->clock));
  for (const std::string& warning : summary.warnings) PrintDiagnostic("warning: " + warning);
  if (summary.changes.empty()) return PrintOutput("Nothing to change.\n");
  for (const PhaseDefinition& phase : definition.phases) {
    if (!arguments.is_dry_run)
      RETURN_IF_ERROR(WarnOfSuspiciousRules(*context, phase.benchmark, /*check_members=*/true,
                                            /*check_closes=*/true));
  }
  return PrintOutput(absl::StrCat(
      SanitizeText(absl::StrJoin(summary.changes, "\n"), /*keep_lines=*/true), "\n",
      arguments.is_dry_run
          ? "Dry run: nothing was changed.\n"
          : absl::StrCat("Applied. The challenge's page is /c/", definition.rules.name(), ".\n")));
}

absl::Status RunApply(const ChallengeArguments& arguments) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(arguments.file));
  ASSIGN_OR_RETURN(const ChallengeDefinition definition, ParseChallenge(text, arguments.file));
  std::error_code error;
  if (fs::exists(arguments.data.path / DataDirectory::GetReferencesDirectory(), error))
    return ApplyDefinition(arguments.data, definition, arguments);
  // Neither an invalid file nor a dry run creates the data directory.
  for (const PhaseDefinition& phase : definition.phases)
    RETURN_IF_ERROR(OpenPhaseReference(phase).status());
  if (!arguments.is_dry_run) return ApplyDefinition(arguments.data, definition, arguments);
  const fs::path temporary_directory =
      fs::temp_directory_path() / ("endoeval-" + GenerateRandomHex(8));
  const absl::Cleanup remove_directory = [&] { fs::remove_all(temporary_directory, error); };
  return ApplyDefinition({temporary_directory, ""}, definition, arguments);
}

}  // namespace

void DeclareChallengeCommands(Command program) {
  auto [apply, arguments] = DeclareDataCommand(
      program, "apply", "Create or update a challenge and its benchmarks from a TOML file",
      RunApply);
  apply.AddOption("FILE", &arguments.file, "The challenge's definition").SetRequired();
  apply.AddOption("--dry-run", &arguments.is_dry_run, "Print the changes without making them");
  apply.AddOption("--force", &arguments.force,
                  "Apply a change that discloses more than before, or alters the final standings");
  apply.SetExamples({"endoeval-server apply --data data challenge.toml --dry-run"});
}

}  // namespace endoeval
