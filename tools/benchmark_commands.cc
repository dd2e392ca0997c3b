#include "base/text.h"
#include "datasets/open_reference.h"
#include "report/progress.h"
#include "server/admin/exposure.h"
#include "server/admin/import.h"
#include "server/admin/rescore.h"
#include "server/admin/rules.h"
#include "server/admin/teams.h"
#include "server/common/access.h"
#include "tools/commands.h"
#include "tools/reference_flags.h"
#include "tools/rule_flags.h"

namespace endoeval {
namespace {

struct BenchmarkArguments {
  DataFlags data;
  std::string name, protocol, challenge;
  ReferenceFlags reference;
  RuleFlags rules;
  BackendFlag backend;
  bool drop_incompatible = false, close_now = false, force = false;

  RuleChange MakeRuleChange() const {
    return [this](Rules& target) { return rules.ApplyTo(target); };
  }
};

// Makes the source paths absolute, so that a later rescore can run in any working directory.
absl::StatusOr<std::unique_ptr<Reference>> OpenWithAbsolutePaths(ReferenceIndex index) {
  ReferenceSource& source = *index.mutable_source();
  for (std::string* path :
       {source.mutable_path(), source.mutable_masks(), source.mutable_exclude_masks(),
        source.mutable_labels_path(), source.mutable_lpips_weights_path()}) {
    if (!path->empty()) *path = std::filesystem::absolute(*path);
  }
  return OpenReference(index);
}

absl::StatusOr<LoadedBenchmark> LoadBenchmark(ChallengeContext& context, const std::string& name) {
  return FindVisibleBenchmark(context.references(), context.database(), Principal::MakeOrganiser(),
                              name);
}

absl::Status WarnOfSuspiciousFlags(ChallengeContext& context, const BenchmarkArguments& arguments) {
  return WarnOfSuspiciousRules(context, arguments.name,
                               /*check_members=*/!arguments.rules.members.empty(),
                               /*check_closes=*/arguments.rules.closes.value_or("now") != "now");
}

absl::Status RunImport(const BenchmarkArguments& arguments) {
  ASSIGN_OR_RETURN(const ReferenceIndex index,
                   arguments.reference.MakeIndexForProtocol(arguments.protocol));
  ASSIGN_OR_RETURN(const std::unique_ptr<Reference> reference, OpenWithAbsolutePaths(index));
  ASSIGN_OR_RETURN(const Rules rules,
                   MakeRules(arguments.name, reference->index(), arguments.MakeRuleChange()));
  ASSIGN_OR_RETURN(const auto context,
                   arguments.data.OpenContext(DataDirectory::Mode::kCreateIfMissing));
  BenchmarkImporter importer(context->directory(), context->references(), context->clock);
  ASSIGN_OR_RETURN(const std::vector<std::string> warnings,
                   importer.ImportBenchmark(arguments.name, *reference, rules, arguments.force,
                                            MakeFrameProgress("preparing")));
  for (const std::string& warning : warnings) PrintDiagnostic("warning: " + warning);
  RETURN_IF_ERROR(WarnOfSuspiciousFlags(*context, arguments));
  ASSIGN_OR_RETURN(const LoadedBenchmark benchmark, LoadBenchmark(*context, arguments.name));
  ASSIGN_OR_RETURN(const v1::Benchmark redacted, RedactBenchmark(benchmark));
  if (!benchmark.rules().has_explicit_private() && redacted.private_sequences() > 0) {
    PrintDiagnostic(absl::StrCat(
        "kept ", FormatCount(redacted.private_sequences(), "sequence"),
        " private for the final standings; `configure` lists them, and --private chooses others"));
  }
  ASSIGN_OR_RETURN(const v1::Manifest manifest,
                   RedactManifest(benchmark, /*include_frames=*/false));
  return PrintOutput(
      absl::StrCat("Imported ", arguments.name, ": ", FormatCount(redacted.sequences(), "sequence"),
                   ", ", FormatCount(redacted.frames(), "frame"),
                   ".\nExample prediction file: ", SanitizeText(manifest.example()), "\n"));
}

absl::Status RunConfigure(const BenchmarkArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  RuleEditor editor(context->database(), context->references(), context->clock);
  ASSIGN_OR_RETURN(
      const Rules rules,
      editor.ConfigureBenchmark(arguments.name, arguments.MakeRuleChange(), arguments.force));
  RETURN_IF_ERROR(WarnOfSuspiciousFlags(*context, arguments));
  if (arguments.rules.closes && NeedsDefaultSplit(rules))
    PrintDiagnostic(
        "warning: no sequence is private, so the final standings use those that teams can probe");
  return PrintOutput(FormatRules(rules));
}

absl::Status RunRescore(const BenchmarkArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  const auto open_reference =
      [&](const ReferenceIndex& before) -> absl::StatusOr<std::unique_ptr<Reference>> {
    ASSIGN_OR_RETURN(ReferenceIndex index, arguments.reference.ApplyToIndex(before));
    return OpenWithAbsolutePaths(std::move(index));
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend,
                   CreateBackend(arguments.backend.choice(), [](const std::string& reason) {
                     PrintDiagnostic("scoring on the CPU, because " + reason);
                   }));
  BenchmarkRescorer rescorer(context->directory(), context->references(), context->clock);
  ASSIGN_OR_RETURN(
      const RescoreSummary summary,
      rescorer.RescoreBenchmark(arguments.name, open_reference, *backend,
                                {arguments.drop_incompatible, arguments.force, PrintDiagnostic}));
  return PrintOutput(absl::StrCat("Scored ", FormatCount(summary.scored_count, "submission"),
                                  " again, and switched ", arguments.name,
                                  " to the new reference.\n", summary.notice, "\n"));
}

absl::Status RunReveal(const BenchmarkArguments& arguments) {
  if (arguments.name.empty() == arguments.challenge.empty())
    return MakeInputError("specify either --name or --challenge");
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  RuleEditor editor(context->database(), context->references(), context->clock);
  RETURN_IF_ERROR(
      arguments.name.empty()
          ? editor.RevealChallenge(arguments.challenge, arguments.close_now, arguments.force)
          : editor.RevealBenchmark(arguments.name, arguments.close_now, arguments.force));
  return PrintOutput(absl::StrCat("The final standings of ", arguments.name, arguments.challenge,
                                  " are public.\n"));
}

absl::Status RunRemove(const BenchmarkArguments& arguments) {
  ASSIGN_OR_RETURN(const auto context, arguments.data.OpenContext());
  RETURN_IF_ERROR(
      RemoveBenchmark(context->directory(), arguments.name, arguments.force, context->clock()));
  return PrintOutput(absl::StrCat("Removed ", arguments.name, ".\n"));
}

std::pair<Command, BenchmarkArguments&> DeclareBenchmarkCommand(
    Command program, const std::string& name, const std::string& summary,
    absl::Status (*run)(const BenchmarkArguments&)) {
  auto declared = DeclareDataCommand(program, name, summary, run);
  declared.first.AddOption("--name", &declared.second.name, "The benchmark name")
      .SetValueName("NAME")
      .SetRequired();
  return declared;
}

}  // namespace

absl::Status WarnOfSuspiciousRules(ChallengeContext& context, const std::string& name,
                                   bool check_members, bool check_closes) {
  ASSIGN_OR_RETURN(const LoadedBenchmark benchmark, LoadBenchmark(context, name));
  const Rules& rules = benchmark.rules();
  ASSIGN_OR_RETURN(const std::vector<std::string> warnings, context.database().Read([&](Sql& sql) {
    return ListExistingExposures(sql, name, rules, benchmark.index());
  }));
  for (const std::string& warning : warnings) PrintDiagnostic("warning: " + warning);
  if (check_closes && rules.has_closes() && absl::FromUnixSeconds(rules.closes()) < context.clock())
    PrintDiagnostic(
        absl::StrCat("warning: the closing time is in the past, so ", name, " is closed"));
  if (!check_members) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      const std::vector<std::string> unknown_teams,
      FindUnknownTeams(context.database(), {rules.members().begin(), rules.members().end()}));
  for (const std::string& team : unknown_teams)
    PrintDiagnostic(absl::StrCat("warning: there is no team '", team,
                                 "' yet; a member's name must match exactly"));
  return absl::OkStatus();
}

void DeclareBenchmarkCommands(Command program) {
  auto [import, import_arguments] = DeclareBenchmarkCommand(
      program, "import", "Prepare a reference, and create a benchmark from it", RunImport);
  import
      .AddOption("REFERENCE", &import_arguments.reference.path,
                 "A directory in any layout, or one stack")
      .SetRequired();
  import
      .AddOption("--protocol", &import_arguments.protocol,
                 "One of the protocols that `endoeval-score --list` prints")
      .SetValueName("NAME")
      .SetRequired();
  import.AddOption("--force", &import_arguments.force, "Import even if it discloses held-out data");
  import_arguments.rules.Declare(import);
  import_arguments.reference.Declare(import);
  import.SetExamples(
      {"endoeval-server import --data data --name imed-nvs --protocol imed-nvs imed/test"});

  auto [configure, configure_arguments] = DeclareBenchmarkCommand(
      program, "configure", "Show or change a benchmark's rules", RunConfigure);
  configure.AddOption(
      "--force", &configure_arguments.force,
      "Apply a change that discloses more than before, or alters the final standings");
  configure_arguments.rules.Declare(configure);
  configure.SetExamples(
      {"endoeval-server configure --data data --name imed-nvs --closes 2027-09-01T23:59-12:00 "
       "--daily-quota 3"});

  auto [rescore, rescore_arguments] = DeclareBenchmarkCommand(
      program, "rescore", "Score all submissions again, after a corrected reference or setting",
      RunRescore);
  rescore.AddOption("REFERENCE", &rescore_arguments.reference.path,
                    "The new reference (default: the path of the current one)");
  rescore.AddOption(
      "--drop-unfit", &rescore_arguments.drop_incompatible,
      "Remove submissions that cannot be rescored from the leaderboard, until a later "
      "rescore succeeds for them");
  rescore.AddOption(
      "--force", &rescore_arguments.force,
      "Accept a reference that lacks previous sequences or frames, or discloses held-out data");
  rescore_arguments.backend.Declare(rescore);
  rescore_arguments.reference.Declare(rescore);
  rescore.SetExamples({"endoeval-server rescore --data data --name imed-nvs imed/test-corrected",
                       "endoeval-server rescore --data data --name imed-depth --max-depth 0.15"});

  auto [reveal, reveal_arguments] = DeclareDataCommand(
      program, "reveal", "End a benchmark permanently, and publish its final standings", RunReveal);
  reveal.AddOption("--name", &reveal_arguments.name, "The benchmark name").SetValueName("NAME");
  reveal
      .AddOption("--challenge", &reveal_arguments.challenge,
                 "Reveal every phase of this challenge at once")
      .SetValueName("NAME");
  reveal.AddOption("--close-now", &reveal_arguments.close_now,
                   "Reveal even if the benchmark is still open");
  reveal.AddOption("--force", &reveal_arguments.force,
                   "Reveal even if another benchmark keeps the same frames private");

  auto [remove, remove_arguments] =
      DeclareBenchmarkCommand(program, "remove", "Delete a benchmark and its reference", RunRemove);
  remove.AddOption("--force", &remove_arguments.force,
                   "Delete the benchmark even if it has entries, which are deleted too");
}

}  // namespace endoeval
