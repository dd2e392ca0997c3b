#include "server/store/refusals.h"

#include "base/text.h"

namespace endoeval::store {
namespace {

constexpr size_t kMaxBenchmarkNameSize = 200;
constexpr size_t kMaxMessageSize = 2000;

v1::Refusal ToRefusal(const Row& row) {
  v1::Refusal refusal;
  refusal.mutable_time()->set_seconds(absl::ToUnixSeconds(ParseTimeField(row[0])));
  refusal.set_team(row[1].text);
  refusal.set_benchmark(row[2].text);
  refusal.set_cause(static_cast<v1::Refusal::Cause>(row[3].number));
  refusal.set_message(row[4].text);
  refusal.set_submission(static_cast<int>(row[5].number));
  return refusal;
}

}  // namespace

void AddRefusal(Sql& sql, int64_t team_id, std::string_view benchmark, int submission_id,
                v1::Refusal::Cause cause, std::string_view message, absl::Time now) {
  sql.RunQuery(
      "INSERT INTO refusals (team, benchmark, submission, happened, cause, message) VALUES ($1, "
      "$2, $3, $4, $5, $6)",
      team_id, SanitizeText(std::string(benchmark.substr(0, kMaxBenchmarkNameSize))), submission_id,
      ToMicroseconds(now), cause,
      SanitizeText(std::string(message.substr(0, kMaxMessageSize)), /*keep_lines=*/true));
  sql.RunQuery(
      "DELETE FROM refusals WHERE team = $1 AND id NOT IN (SELECT id FROM refusals WHERE team = $1 "
      "ORDER BY id DESC LIMIT $2)",
      team_id, kMaxRefusalsPerTeam);
  sql.RunQuery(
      "INSERT INTO refusal_counts (cause, total) VALUES ($1, 1) ON CONFLICT (cause) DO UPDATE SET "
      "total = refusal_counts.total + 1",
      cause);
}

std::vector<v1::Refusal> ListRefusals(Sql& sql, int64_t team_id) {
  const std::string select =
      "SELECT r.happened, t.name, r.benchmark, r.cause, r.message, r.submission FROM refusals r "
      "JOIN teams t ON t.id = r.team ";
  return ConvertRows(team_id == 0
                         ? sql.RunQuery(select + "ORDER BY r.id")
                         : sql.RunQuery(select + "WHERE r.team = $1 ORDER BY r.id", team_id),
                     ToRefusal);
}

std::map<v1::Refusal::Cause, int64_t> CountRefusals(Sql& sql) {
  std::map<v1::Refusal::Cause, int64_t> counts;
  for (int cause = v1::Refusal::Cause_MIN; cause <= v1::Refusal::Cause_MAX; ++cause)
    counts[static_cast<v1::Refusal::Cause>(cause)] = 0;
  for (const Row& row : sql.RunQuery("SELECT cause, total FROM refusal_counts"))
    counts[static_cast<v1::Refusal::Cause>(row[0].number)] = row[1].number;
  return counts;
}

}  // namespace endoeval::store
