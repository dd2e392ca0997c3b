#include "client/commands.h"
#include "report/flags.h"

namespace endoeval {
namespace {

struct CompareArguments {
  std::vector<std::string> positionals, candidates;
  std::string benchmark;
  BaselineFlags baseline;
  ServerFlags server;
  OutputFlags output;
};

absl::Status RunCompare(const CompareArguments& arguments) {
  BaselineFlags baseline = arguments.baseline;
  std::vector<std::string> sources = arguments.candidates;
  if (arguments.positionals.size() == 2 && baseline.sources.empty() && sources.empty()) {
    baseline.sources = {arguments.positionals[0]};
    sources = {arguments.positionals[1]};
  } else if (!arguments.positionals.empty() || baseline.sources.empty() || sources.empty()) {
    return MakeInputError(
        "expected either BASE NEW, or one --baseline or --candidate before each result");
  }
  std::vector<v1::Result> candidates;
  std::vector<int> candidate_ids;
  for (const std::string& source : sources) {
    if (const std::optional<int> id = ParseSubmissionId(source)) candidate_ids.push_back(*id);
  }
  ASSIGN_OR_RETURN(const std::vector<v1::Result> baselines,
                   baseline.LoadResults(arguments.server, arguments.benchmark, candidate_ids));
  for (const std::string& source : sources) {
    ASSIGN_OR_RETURN(candidates.emplace_back(), LoadResult(arguments.server, source));
  }
  return arguments.output.PrintComparison(baselines, candidates);
}

}  // namespace

void DeclareCompareCommand(Command program) {
  Command command =
      program.AddSubcommand("compare", "Compare results, and exit with code 1 on a regression");
  CompareArguments& arguments = command.SetHandler(RunCompare);
  command.AddOption("RESULTS", &arguments.positionals,
                    "BASE NEW: one baseline and one candidate, in place of the flags");
  arguments.baseline.Declare(command);
  command
      .AddOption("--candidate", &arguments.candidates,
                 "A new result or submission; repeat it for several runs")
      .SetValueName("FILE|ID")
      .SetGroup("Output");
  command
      .AddOption("--benchmark", &arguments.benchmark,
                 "The benchmark of --baseline latest or LABEL=VALUE (default: the candidate's)")
      .SetValueName("NAME")
      .SetGroup("Output");
  arguments.output.Declare(command);
  arguments.server.Declare(command);
  command.SetExamples(
      {"endoeval compare base.json new.json --tolerance psnr=0.05 --tolerance ssim=0.5%",
       "endoeval compare --baseline seed1.json --baseline seed2.json --baseline seed3.json "
       "--candidate new.json",
       "endoeval compare branch=main 17 --format markdown"});
}

}  // namespace endoeval
