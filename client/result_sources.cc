// Loads results from files, submission ids and selectors of submissions.
#include <filesystem>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/commands.h"
#include "report/flags.h"

namespace endoeval {
namespace {

bool DoesPathExist(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

// A missing file such as runs/lr=0.1.json is not a selector, so that its error names the file.
bool IsSelector(const std::string& source) {
  return (source == "latest" || (source.contains('=') && !source.ends_with(".json"))) &&
         !DoesPathExist(source);
}

bool MatchesSelector(const v1::Details& details, const std::string& selector) {
  if (selector == "latest" || MatchesLabelCondition(details, selector)) return true;
  const std::vector<absl::string_view> conditions = absl::StrSplit(selector, ',');
  return std::ranges::all_of(conditions, [&](absl::string_view condition) {
    return MatchesLabelCondition(details, condition);
  });
}

// Returns the ids of up to `max_count` submissions, newest first.
absl::StatusOr<std::vector<int>> SelectSubmissions(Connection& connection,
                                                   const std::string& selector, size_t max_count,
                                                   std::string benchmark,
                                                   const std::vector<int>& candidate_ids) {
  if (benchmark.empty() && candidate_ids.empty())
    return MakeInputError("--baseline ", selector,
                          " requires --benchmark, or a candidate that is a submission id");
  if (benchmark.empty()) {
    ASSIGN_OR_RETURN(const v1::SubmissionUpdate update,
                     GetSubmission(connection, candidate_ids[0], /*wait=*/false));
    benchmark = update.submission().benchmark();
  }
  ASSIGN_OR_RETURN(const std::vector<v1::Submission> submissions,
                   ListSubmissions(connection, benchmark));
  std::vector<int> ids;
  for (const v1::Submission& submission : std::views::reverse(submissions)) {
    if (ids.size() < max_count && submission.state() == v1::Submission::SCORED &&
        !submission.withdrawn() &&
        (candidate_ids.empty() || submission.id() < std::ranges::min(candidate_ids)) &&
        MatchesSelector(submission.details(), selector))
      ids.push_back(submission.id());
  }
  if (!ids.empty()) return ids;
  return MakeInputError("--baseline ", selector,
                        ": it is not a file, and no earlier scored submission of your team to ",
                        benchmark, " matches it");
}

}  // namespace

bool MatchesLabelCondition(const v1::Details& details, absl::string_view condition) {
  const auto [name, value] =
      std::pair<std::string, std::string>(absl::StrSplit(condition, absl::MaxSplits('=', 1)));
  if (details.labels().contains(name)) return details.labels().at(name) == value;
  return name == "method" && details.method() == value;
}

std::optional<int> ParseSubmissionId(const std::string& path_or_id) {
  int id = 0;
  if (DoesPathExist(path_or_id) || !absl::SimpleAtoi(path_or_id, &id)) return std::nullopt;
  return id;
}

absl::StatusOr<v1::Result> LoadResult(const ServerFlags& server, const std::string& path_or_id) {
  const std::optional<int> id = ParseSubmissionId(path_or_id);
  if (!id) return ReadResult(path_or_id);
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(server));
  ASSIGN_OR_RETURN(v1::Result result, AwaitResult(*connection, *id));
  if (result.metrics().empty())
    return MakeInputError("submission ", *id, " has no scores: it was submitted with --check");
  return result;
}

void BaselineFlags::Declare(Command command) {
  command
      .AddOption("--baseline", &sources,
                 "Compare with this result or submission, and exit with code 1 on a regression; "
                 "repeat it for several runs")
      .SetValueName("FILE|ID|latest|LABEL=VALUE")
      .SetGroup("Output");
  command
      .AddOption(
          "--baseline-runs", &run_count,
          "Use up to this many of the newest submissions that --baseline matches (default 1)")
      .SetValueName("N")
      .SetGroup("Output");
}

absl::StatusOr<std::vector<v1::Result>> BaselineFlags::LoadResults(
    const ServerFlags& server, const std::string& benchmark,
    const std::vector<int>& candidate_ids) const {
  if (run_count && (*run_count < 1 || std::ranges::none_of(sources, IsSelector)))
    return MakeInputError(
        "--baseline-runs must be 1 or more, and requires --baseline latest or LABEL=VALUE");
  std::vector<std::string> paths_or_ids;
  for (const std::string& source : sources) {
    if (!IsSelector(source)) {
      paths_or_ids.push_back(source);
      continue;
    }
    ASSIGN_OR_RETURN(const auto connection, Connection::Open(server));
    ASSIGN_OR_RETURN(
        const std::vector<int> ids,
        SelectSubmissions(*connection, source, run_count.value_or(1), benchmark, candidate_ids));
    PrintDiagnostic(absl::StrCat("baseline ", source, ": submission ", absl::StrJoin(ids, ", ")));
    // The sign prevents a file or directory whose name is the id from being read instead.
    for (const int id : ids) paths_or_ids.push_back(absl::StrCat("+", id));
  }
  std::vector<v1::Result> results;
  for (const std::string& path_or_id : paths_or_ids) {
    ASSIGN_OR_RETURN(results.emplace_back(), LoadResult(server, path_or_id));
  }
  return results;
}

}  // namespace endoeval
