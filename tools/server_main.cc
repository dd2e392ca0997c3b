// endoeval-server: the organiser's program.
#include "tools/commands.h"

namespace endoeval {
namespace {

void DeclareCommands(Command program) {
  DeclareChallengeCommands(program);
  DeclareBenchmarkCommands(program);
  DeclareTeamCommands(program);
  DeclareServeCommands(program);
  DeclareLeaderboardCommands(program);
  DeclareExportCommand(program);
  DeclareMaintenanceCommands(program);
  DeclareAuthoringCommands(program);
  program.SetExamples(
      {"endoeval-server apply --data data challenge.toml",
       "endoeval-server import --data data --name imed-nvs --protocol imed-nvs imed/test",
       "endoeval-server token --data data --team 'Vision Lab'",
       "endoeval-server serve --data data"});
}

}  // namespace
}  // namespace endoeval

int main(int argc, char** argv) {
  return endoeval::RunProgram("endoeval-server",
                              "Stores references, scores submissions and hosts leaderboards.",
                              endoeval::DeclareCommands, argc, argv);
}
