// The subcommands of the `endoeval` program.
#pragma once

#include "client/api.h"

namespace endoeval {

void DeclareSubmitCommands(Command program);  // submit, edit
void DeclareBrowseCommands(Command program);  // login, benchmarks, manifest, leaderboard
void DeclareStatusCommands(Command program);  // status, challenge, cancel, history
void DeclareCompareCommand(Command program);
void DeclareTableCommand(Command program);

// Reads the result file `path_or_id`. If no such file exists and it is an integer, waits for the
// result of the submission with that id.
absl::StatusOr<v1::Result> LoadResult(const ServerFlags& server, const std::string& path_or_id);

// Returns the submission id that LoadResult() would use, if any.
std::optional<int> ParseSubmissionId(const std::string& path_or_id);

// `condition` is "LABEL=VALUE". The label "method" defaults to the method's name.
bool MatchesLabelCondition(const v1::Details& details, absl::string_view condition);

// The baseline runs of `compare` and `submit`.
struct BaselineFlags {
  // Each is as for LoadResult(), or selects submissions: "latest", or "LABEL=VALUE,...".
  std::vector<std::string> sources;
  std::optional<int> run_count;  // The number of submissions that each selector names.

  void Declare(Command command);

  // A selector names the team's newest scored submissions to `benchmark` that precede all
  // `candidate_ids`. If `benchmark` is empty, it is that of the candidates.
  absl::StatusOr<std::vector<v1::Result>> LoadResults(
      const ServerFlags& server, const std::string& benchmark,
      const std::vector<int>& candidate_ids = {}) const;
};

// Prints the queue position and progress until submission `id` reaches a terminal state. Returns
// its result, or its refusal or failure message as an error. The result of a --check submission
// contains only warnings.
absl::StatusOr<v1::Result> AwaitResult(Connection& connection, int id);

}  // namespace endoeval
