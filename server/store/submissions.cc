#include "server/store/submissions.h"

#include <set>

#include "absl/strings/escaping.h"
#include "base/sha256.h"
#include "server/store/teams.h"

namespace endoeval::store {
namespace {

std::string MakeSubmissionQuery(const char* condition) {
  return std::string(R"sql(
      SELECT s.id, b.name, t.name, s.details, s.submitted, s.state, s.message, s.frames_done, s.frames_total,
             s.is_private, s.withdrawn, s.hidden, s.is_final,
             s.team, s.benchmark, s.content, s.check_only, s.attempt, s.strikes, s.worker, s.lease,
             s.hidden_reason, s.is_late, t.disqualification, t.kind
      FROM submissions s JOIN teams t ON t.id = s.team JOIN benchmarks b ON b.id = s.benchmark WHERE )sql") +
         condition + " ORDER BY s.id";
}

Submission ToSubmission(const Row& row) {
  const auto get_integer = [&](size_t i) { return static_cast<int>(row[i].number); };
  v1::Submission proto;
  proto.set_id(get_integer(0));
  proto.set_benchmark(row[1].text);
  proto.set_team(row[2].text);
  if (std::optional<v1::Details> details = ParseMessage<v1::Details>(row[3])) {
    *proto.mutable_details() = *std::move(details);
  } else {
    proto.mutable_details()->set_method("(the stored details are damaged)");
  }
  proto.mutable_submitted()->set_seconds(row[4].number / 1'000'000);
  proto.set_state(static_cast<v1::Submission::State>(get_integer(5)));
  proto.set_message(row[6].text);
  proto.set_frames_done(get_integer(7));
  proto.set_frames_total(get_integer(8));
  proto.set_private_(get_integer(9) != 0);
  proto.set_withdrawn(get_integer(10) != 0);
  proto.set_hidden(get_integer(11) != 0);
  proto.set_final(get_integer(12) != 0);
  proto.set_hidden_reason(row[21].text);
  proto.set_late(get_integer(22) != 0);
  proto.set_disqualified(!row[23].text.empty());
  return {std::move(proto),        row[13].number,
          row[14].number,          row[15].text,
          get_integer(16) != 0,    get_integer(17),
          get_integer(18),         row[19].text,
          ParseTimeField(row[20]), static_cast<TeamKind>(row[24].number) == TeamKind::kBaseline};
}

int ToId(const Row& row) { return static_cast<int>(row[0].number); }

}  // namespace

std::string ComputeFilesDigest(const v1::FileList& files) {
  std::set<absl::string_view> digests;
  for (const v1::FileList::File& file : files.files()) digests.insert(file.sha256());
  digests.erase("");  // Unmatched files are cleared.
  Sha256 hash;
  for (const absl::string_view digest : digests) hash.AddField(digest);
  return absl::BytesToHexString(hash.Finish());
}

int AddSubmission(Sql& sql, const Submission& submission, const v1::FileList& files,
                  absl::Time now) {
  const int64_t id = sql.QueryInteger(
      R"sql(
      INSERT INTO submissions (team, benchmark, content, submitted, check_only, details, is_private, is_late, files_digest)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id)sql",
      submission.team_id, submission.benchmark_id, Blob{submission.content_digest},
      ToMicroseconds(now), submission.check_only, SerializeMessage(submission.proto.details()),
      submission.proto.private_(), submission.proto.late(),
      submission.check_only ? std::string() : ComputeFilesDigest(files));
  sql.RunQuery("INSERT INTO submission_files (submission, files) VALUES ($1, $2)", id,
               SerializeMessage(files));
  sql.NotifyListeners();
  return static_cast<int>(id);
}

void UpdateSubmission(Sql& sql, const Submission& submission) {
  const v1::Submission& proto = submission.proto;
  sql.RunQuery(R"sql(
      UPDATE submissions SET is_private = $2, withdrawn = $3, hidden = $4, is_final = $5, state = $6, message = $7,
        frames_done = $8, frames_total = $9, attempt = $10, strikes = $11, worker = $12, lease = $13, hidden_reason = $14
      WHERE id = $1)sql",
               proto.id(), proto.private_(), proto.withdrawn(), proto.hidden(), proto.final(),
               proto.state(), proto.message(), proto.frames_done(), proto.frames_total(),
               submission.attempt_count, submission.failure_count, submission.worker,
               ToMicroseconds(submission.lease_expiry), proto.hidden_reason());
  sql.NotifyListeners();
}

void UpdateDetails(Sql& sql, int64_t id, const v1::Details& details) {
  sql.RunQuery("UPDATE submissions SET details = $2 WHERE id = $1", id, SerializeMessage(details));
}

std::optional<Submission> FindSubmission(Sql& sql, int64_t id) {
  return ConvertFirstRow(sql.RunQuery(MakeSubmissionQuery("s.id = $1"), id), ToSubmission);
}

std::vector<Submission> ListSubmissionsByTeam(Sql& sql, int64_t team_id) {
  return ConvertRows(sql.RunQuery(MakeSubmissionQuery("s.team = $1"), team_id), ToSubmission);
}

std::vector<Submission> ListSubmissionsByBenchmark(Sql& sql, int64_t benchmark_id) {
  return ConvertRows(sql.RunQuery(MakeSubmissionQuery("s.benchmark = $1"), benchmark_id),
                     ToSubmission);
}

std::vector<Submission> ListSubmissionsByState(Sql& sql, v1::Submission::State state) {
  return ConvertRows(sql.RunQuery(MakeSubmissionQuery("s.state = $1"), state), ToSubmission);
}

int64_t CountSubmissionsInState(Sql& sql, v1::Submission::State state) {
  return sql.QueryInteger("SELECT count(*) FROM submissions WHERE state = $1", state);
}

std::vector<int> ListIdenticalSubmissions(Sql& sql, int64_t id) {
  return ConvertRows(sql.RunQuery(R"sql(
      SELECT o.id FROM submissions s JOIN submissions o ON o.files_digest = s.files_digest AND o.team <> s.team
      WHERE s.id = $1 AND s.files_digest <> '' ORDER BY o.id LIMIT 10)sql",
                                  id),
                     ToId);
}

std::optional<v1::FileList> FindSubmissionFiles(Sql& sql, int64_t id) {
  return ParseFirstMessage<v1::FileList>(
      sql.RunQuery("SELECT files FROM submission_files WHERE submission = $1", id));
}

std::vector<int> ListQueuedIds(Sql& sql) {
  return ConvertRows(sql.RunQuery(R"sql(
      SELECT s.id FROM submissions s JOIN teams t ON t.id = s.team WHERE s.state = $1
      ORDER BY row_number() OVER (PARTITION BY s.team ORDER BY s.frames_total > 0, s.id),
               t.last_served, s.id)sql",
                                  v1::Submission::QUEUED),
                     ToId);
}

void RenewLeases(Sql& sql, const std::string& worker, absl::Time lease_expiry) {
  sql.RunQuery("UPDATE submissions SET lease = $2 WHERE worker = $1 AND state IN ($3, $4)", worker,
               ToMicroseconds(lease_expiry), v1::Submission::QUEUED, v1::Submission::RUNNING);
}

void MarkTeamServed(Sql& sql, int64_t team_id) {
  sql.RunQuery(
      "UPDATE teams SET last_served = (SELECT max(last_served) + 1 FROM teams) WHERE id = $1",
      team_id);
}

void AddResult(Sql& sql, int64_t submission_id, int64_t version_id, const Outcome& outcome) {
  Outcome summary = outcome;
  for (v1::Sequence& sequence : *summary.mutable_result()->mutable_sequences())
    sequence.clear_frames();
  sql.RunQuery(
      "INSERT INTO results (submission, edition, summary, outcome) VALUES ($1, $2, $3, $4)",
      submission_id, version_id, SerializeMessage(summary), SerializeMessage(outcome));
}

std::optional<Outcome> FindResult(Sql& sql, int64_t submission_id, int64_t version_id,
                                  bool include_frames) {
  return ParseFirstMessage<Outcome>(
      sql.RunQuery(std::string("SELECT ") + (include_frames ? "outcome" : "summary") +
                       " FROM results WHERE submission = $1 AND edition = $2",
                   submission_id, version_id));
}

bool IsResultIntact(Sql& sql, int64_t submission_id, int64_t version_id) {
  const std::vector<Row> rows =
      sql.RunQuery("SELECT summary, outcome FROM results WHERE submission = $1 AND edition = $2",
                   submission_id, version_id);
  return !rows.empty() && VerifyChecksum(rows[0][0].text) && VerifyChecksum(rows[0][1].text);
}

void DeleteResult(Sql& sql, int64_t submission_id, int64_t version_id) {
  sql.RunQuery("DELETE FROM results WHERE submission = $1 AND edition = $2", submission_id,
               version_id);
}

std::vector<int64_t> ListScoredVersions(Sql& sql, int64_t submission_id) {
  return ConvertRows<int64_t>(sql.RunQuery(R"sql(
      SELECT r.edition FROM results r JOIN submissions s ON s.id = r.submission JOIN benchmarks b ON b.id = s.benchmark
      WHERE s.id = $1 AND r.edition <= b.edition ORDER BY r.edition)sql",
                                           submission_id),
                              [](const Row& row) { return row[0].number; });
}

bool WasScored(Sql& sql, const Submission& submission) {
  return submission.state() == v1::Submission::SCORED ||
         (submission.state() == v1::Submission::REFUSED &&
          !ListScoredVersions(sql, submission.id()).empty());
}

}  // namespace endoeval::store
