#include "server/admin/moderation.h"

#include "proto/details.h"
#include "scoring/aggregation.h"
#include "server/common/access.h"
#include "server/common/audit.h"
#include "server/common/data_loss.h"

namespace endoeval {

absl::StatusOr<std::vector<v1::Result>> ListFullResults(Database& database, int id) {
  return database.Read([&](Sql& sql) -> absl::StatusOr<std::vector<v1::Result>> {
    std::vector<v1::Result> results;
    for (const int64_t version_id : store::ListScoredVersions(sql, id)) {
      const std::optional<Outcome> outcome =
          store::FindResult(sql, id, version_id, /*include_frames=*/true);
      if (!outcome) return MakeDamagedResultError(id);
      ASSIGN_OR_RETURN(results.emplace_back(), ComputeFullResult(*outcome));
    }
    if (results.empty()) return MakeInputError("there is no submission ", id, " with a result");
    return results;
  });
}

absl::StatusOr<v1::Result> GetUnredactedResult(Database& database, ReferenceLoader& references,
                                               int id, const std::string& label,
                                               bool preview_final) {
  return database.Read([&](Sql& sql) -> absl::StatusOr<v1::Result> {
    const std::optional<store::Submission> submission = store::FindSubmission(sql, id);
    if (!submission) return MakeInputError("there is no submission ", id);
    ASSIGN_OR_RETURN(const LoadedBenchmark benchmark,
                     FindVisibleBenchmark(references, sql, Principal::MakeOrganiser(),
                                          submission->proto.benchmark()));
    ASSIGN_OR_RETURN(const Scope scope,
                     GetScope(benchmark, Principal::MakeOrganiser(), label, preview_final));
    const std::optional<Outcome> outcome =
        store::FindResult(sql, id, benchmark.row.reference_version.id, /*include_frames=*/false);
    if (!outcome) return MakeInputError("submission ", id, " has no result");
    return ComputeResultInScope(benchmark, *outcome, scope);
  });
}

absl::Status SetSubmissionHidden(Database& database, int id, bool hidden, absl::Time now,
                                 const std::string& reason) {
  if (!reason.empty()) RETURN_IF_ERROR(CheckName("the reason", reason));
  return database.Write([&](Sql& sql) {
    std::optional<store::Submission> submission = store::FindSubmission(sql, id);
    if (!submission) return MakeInputError("there is no submission ", id);
    submission->proto.set_hidden(hidden);
    submission->proto.set_hidden_reason(hidden ? reason : "");
    store::UpdateSubmission(sql, *submission);
    store::IncrementRevision(sql, submission->benchmark_id);
    RecordAuditEvent(sql, now,
                     absl::StrCat(hidden ? "hid" : "showed", " submission ", id, " of ",
                                  submission->proto.team(), reason.empty() ? "" : ": ", reason));
    return absl::OkStatus();
  });
}

}  // namespace endoeval
