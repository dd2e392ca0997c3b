// The subcommands of endoeval-server, with one source file per group.
#pragma once

#include "base/command.h"
#include "server/common/challenge_context.h"
#include "server/submission/submission_catalog.h"

namespace endoeval {

// import, configure, rescore, reveal, remove
void DeclareBenchmarkCommands(Command program);
// apply
void DeclareChallengeCommands(Command program);
// export
void DeclareExportCommand(Command program);
// serve, worker
void DeclareServeCommands(Command program);
// token, tokens, revoke, teams, approve, reject, rename, extend, disqualify
void DeclareTeamCommands(Command program);
// benchmarks, submissions, refusals, results, leaderboard, hide, cancel
void DeclareLeaderboardCommands(Command program);
// backup, restore, verify, move, audit
void DeclareMaintenanceCommands(Command program);
// corrupt, track, demo-data
void DeclareAuthoringCommands(Command program);

// --data and --database, which all subcommands that use a data directory share.
struct DataFlags {
  std::string path, database;

  void Declare(Command command) {
    command.AddOption("--data", &path, "The data directory")
        .SetValueName("DIR")
        .SetEnvironmentVariable("ENDOEVAL_DATA")
        .SetRequired();
    command
        .AddOption("--database", &database,
                   "A postgresql:// URL, to use instead of the directory's SQLite database")
        .SetValueName("URL")
        .SetEnvironmentVariable("ENDOEVAL_DATABASE");
  }
  absl::StatusOr<std::unique_ptr<ChallengeContext>> OpenContext(
      DataDirectory::Mode mode = DataDirectory::Mode::kMustExist) const {
    if (database.empty()) RETURN_IF_ERROR(DataDirectory::CheckLocalFileSystem(path));
    return ChallengeContext::Open(path, mode, database);
  }
};

inline SubmissionCatalog MakeCatalog(ChallengeContext& context) {
  return {context.database(), context.references(), context.clock,
          context.events.submission_updated};
}

// Warns of rules of the benchmark `name` that are valid, but probably input errors. `check_members`
// and `check_closes` are for rules that were just set.
absl::Status WarnOfSuspiciousRules(ChallengeContext& context, const std::string& name,
                                   bool check_members, bool check_closes);

// Declares a subcommand and its DataFlags.
// REQUIRES: `Arguments` has a member `DataFlags data`.
template <class Arguments>
std::pair<Command, Arguments&> DeclareDataCommand(Command program, const std::string& name,
                                                  const std::string& summary,
                                                  absl::Status (*run)(const Arguments&)) {
  Command command = program.AddSubcommand(name, summary);
  Arguments& arguments = command.SetHandler(run);
  arguments.data.Declare(command);
  return {command, arguments};
}

}  // namespace endoeval
