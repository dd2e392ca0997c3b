// endoeval: the command-line client for participants.
#include "client/commands.h"

namespace endoeval {
namespace {

void DeclareCommands(Command program) {
  DeclareBrowseCommands(program);
  DeclareSubmitCommands(program);
  DeclareStatusCommands(program);
  DeclareCompareCommand(program);
  DeclareTableCommand(program);
  program.SetExamples({"export ENDOEVAL_SERVER=challenge.example.org:50051 ENDOEVAL_TOKEN=...",
                       "endoeval benchmarks",
                       "endoeval submit imed-nvs renders/ --method 'Endo-4DGS'",
                       "endoeval leaderboard imed-nvs"});
}

}  // namespace
}  // namespace endoeval

int main(int argc, char** argv) {
  return endoeval::RunProgram(
      "endoeval", "Submits predictions to an endoeval server, and compares and tabulates results.",
      endoeval::DeclareCommands, argc, argv);
}
