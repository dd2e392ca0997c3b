#include <unistd.h>

#include <iostream>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "client/commands.h"
#include "report/json.h"
#include "report/listings.h"
#include "report/score_tables.h"

namespace endoeval {
namespace {

struct Arguments {
  std::string benchmark, filter, format = "table";
  bool json = false;
  ServerFlags server;
};

absl::Status RunLogin(const Arguments& arguments) {
  ServerFlags flags = arguments.server;
  if (flags.token.empty() && isatty(STDIN_FILENO) == 0) std::getline(std::cin, flags.token);
  if (flags.server.empty() || flags.token.empty()) {
    return MakeInputError("login requires --server and a token (--token, ENDOEVAL_TOKEN or stdin)");
  }
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(flags));
  ASSIGN_OR_RETURN(const v1::Team team, GetTeam(*connection));
  ASSIGN_OR_RETURN(const std::string login_path, SaveLogin(connection->flags()));
  return PrintOutput(absl::StrCat("Logged in to ", flags.server, " as ", SanitizeText(team.name()),
                                  ". Saved in ", login_path, ".\n"));
}

absl::Status RunBenchmarks(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> benchmarks, ListBenchmarks(*connection));
  return PrintOutput(arguments.json ? FormatJsonList("benchmarks", benchmarks)
                                    : FormatBenchmarks(benchmarks));
}

absl::Status RunManifest(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  ASSIGN_OR_RETURN(const v1::Manifest manifest, GetManifest(*connection, arguments.benchmark));
  if (arguments.json) return PrintOutput(ToJson(manifest));
  std::string header = absl::StrCat("Each file contains ", manifest.content(),
                                    ".\nExtensions: ", absl::StrJoin(manifest.extensions(), " "),
                                    "\nFor example: ", manifest.example(), "\n");
  if (!manifest.conditions().empty())
    absl::StrAppend(&header, "All sequences are required under each condition: ",
                    absl::StrJoin(manifest.conditions(), " "), "\n");
  TextTable table{{{"Sequence", "Frame", "Size"}}};
  for (const v1::Manifest::Sequence& sequence : manifest.sequences()) {
    for (const v1::Manifest::Frame& frame : sequence.frames()) {
      table.rows.push_back(
          {sequence.name(), frame.name(),
           frame.width() > 0 ? absl::StrCat(frame.width(), "x", frame.height()) : "-"});
    }
  }
  return PrintOutput(
      absl::StrCat(SanitizeText(header, /*keep_lines=*/true), "\n", table.FormatText()));
}

absl::Status RunLeaderboard(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(arguments.server));
  ASSIGN_OR_RETURN(const v1::Leaderboard leaderboard,
                   GetLeaderboard(*connection, arguments.benchmark, arguments.filter));
  return PrintOutput(FormatLeaderboard(arguments.json ? "json" : arguments.format, leaderboard));
}

}  // namespace

void DeclareBrowseCommands(Command program) {
  Command login = program.AddSubcommand(
      "login", "Save the server address and token to a file with owner-only permissions");
  login.SetHandler(RunLogin).server.Declare(login);
  login.SetExamples({"endoeval login --server challenge.example.org:50051 < token.txt"});

  const auto declare_common_flags = [](Command command, absl::Status (*handler)(const Arguments&),
                                       bool takes_benchmark) -> Arguments& {
    Arguments& arguments = command.SetHandler(handler);
    if (takes_benchmark)
      command.AddOption("BENCHMARK", &arguments.benchmark, "Benchmark name").SetRequired();
    command.AddOption("--json", &arguments.json, "Print JSON");
    arguments.server.Declare(command);
    return arguments;
  };
  declare_common_flags(
      program.AddSubcommand("benchmarks",
                            "List the benchmarks, with their deadlines and your quota"),
      RunBenchmarks, false);
  declare_common_flags(
      program.AddSubcommand("manifest",
                            "List the sequences, frames, sizes and units that a benchmark expects"),
      RunManifest, true);

  Command leaderboard = program.AddSubcommand("leaderboard", "Show a benchmark's leaderboard");
  Arguments& arguments = declare_common_flags(leaderboard, RunLeaderboard, true);
  leaderboard.AddOption("--format", &arguments.format, "Output format")
      .SetChoices(ListTableFormats());
  leaderboard
      .AddOption("--filter", &arguments.filter,
                 "Rank on the sequences with this label, if the benchmark allows filters")
      .SetValueName("LABEL=VALUE");
  leaderboard.SetExamples({"endoeval leaderboard imed-nvs",
                           "endoeval leaderboard imed-nvs --format latex > table.tex"});
}

}  // namespace endoeval
