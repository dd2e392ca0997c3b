#include "server/store/teams.h"

#include <utf8proc.h>

#include <memory>

namespace endoeval::store {
namespace {

std::string MakeTeamQuery(const char* clauses) {
  return std::string("SELECT t.id, t.name, t.kind, t.disqualification FROM teams t ") + clauses;
}

Team ToTeam(const Row& row) {
  return {row[0].number, row[1].text, static_cast<TeamKind>(row[2].number), row[3].text};
}

// Converts the first of `rows`, and loads its challenges.
std::optional<Team> LoadFirstTeam(Sql& sql, const std::vector<Row>& rows) {
  std::optional<Team> team = ConvertFirstRow(rows, ToTeam);
  if (!team || team->kind != TeamKind::kRegistered) return team;
  team->challenges = ConvertRows<std::string>(
      sql.RunQuery("SELECT challenge FROM registrations WHERE team = $1 AND is_approved = 1",
                   team->id),
      [](const Row& row) { return row[0].text; });
  return team;
}

Token ToToken(const Row& row) {
  return {row[0].number, row[1].text, ParseTimeField(row[2]), row[3].number != 0};
}
AuditEvent ToAuditEvent(const Row& row) {
  return {ParseTimeField(row[0]), row[1].text, row[2].text};
}

}  // namespace

std::string ComputeNameKey(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), std::free);
  std::string key = folded ? reinterpret_cast<const char*>(folded.get()) : name;
  std::erase(key, ' ');  // NFKC has mapped the other kinds of space to this one.
  return key;
}

Team AddTeam(Sql& sql, const std::string& name, TeamKind kind) {
  return {
      sql.QueryInteger("INSERT INTO teams (name, name_key, kind) VALUES ($1, $2, $3) RETURNING id",
                       name, ComputeNameKey(name), kind),
      name, kind};
}

std::optional<Team> FindTeam(Sql& sql, const std::string& name) {
  return LoadFirstTeam(
      sql, sql.RunQuery(MakeTeamQuery("WHERE t.name_key = $1 ORDER BY t.name <> $2, t.id"),
                        ComputeNameKey(name), name));
}

void UpdateTeam(Sql& sql, const Team& team) {
  sql.RunQuery(
      "UPDATE teams SET name = $2, name_key = $3, kind = $4, disqualification = $5 WHERE id = $1",
      team.id, team.name, ComputeNameKey(team.name), team.kind, team.disqualification);
}

void DeleteTeam(Sql& sql, int64_t id) {
  sql.RunQuery("DELETE FROM sessions WHERE token IN (SELECT id FROM tokens WHERE team = $1)", id);
  sql.RunQuery("DELETE FROM tokens WHERE team = $1", id);
  sql.RunQuery("DELETE FROM refusals WHERE team = $1", id);
  sql.RunQuery("DELETE FROM teams WHERE id = $1", id);
}

std::vector<Team> ListTeams(Sql& sql) {
  return ConvertRows(sql.RunQuery(MakeTeamQuery("ORDER BY t.id")), ToTeam);
}

int64_t CountTeams(Sql& sql) { return sql.QueryInteger("SELECT count(*) FROM teams"); }

int64_t AddToken(Sql& sql, int64_t team_id, const std::string& digest, absl::Time now) {
  return sql.QueryInteger(
      "INSERT INTO tokens (team, digest, created) VALUES ($1, $2, $3) RETURNING id", team_id,
      Blob{digest}, ToMicroseconds(now));
}

std::optional<Team> FindTeamByToken(Sql& sql, const std::string& digest) {
  return LoadFirstTeam(
      sql, sql.RunQuery(MakeTeamQuery(
                            "JOIN tokens k ON k.team = t.id WHERE k.digest = $1 AND k.revoked = 0"),
                        Blob{digest}));
}

std::vector<Token> ListTokens(Sql& sql) {
  return ConvertRows(
      sql.RunQuery("SELECT k.id, t.name, k.created, k.revoked FROM tokens k JOIN teams t ON "
                   "t.id = k.team ORDER BY k.id"),
      ToToken);
}

void RevokeToken(Sql& sql, int64_t id, absl::Time now) {
  sql.RunQuery("UPDATE tokens SET revoked = $2 WHERE id = $1 AND revoked = 0", id,
               ToMicroseconds(now));
}

void AddSession(Sql& sql, const std::string& token_digest, const std::string& digest,
                int max_session_count, absl::Time now) {
  const int64_t token_id =
      sql.QueryInteger("SELECT id FROM tokens WHERE digest = $1", Blob{token_digest});
  sql.RunQuery("INSERT INTO sessions (token, digest, created) VALUES ($1, $2, $3)", token_id,
               Blob{digest}, ToMicroseconds(now));
  sql.RunQuery(
      "DELETE FROM sessions WHERE token = $1 AND id NOT IN (SELECT id FROM sessions WHERE token = "
      "$1 ORDER BY id DESC LIMIT $2)",
      token_id, max_session_count);
}

std::optional<Team> FindTeamBySession(Sql& sql, const std::string& digest, absl::Time min_time) {
  return LoadFirstTeam(
      sql,
      sql.RunQuery(MakeTeamQuery("JOIN tokens k ON k.team = t.id JOIN sessions s ON s.token = k.id "
                                 "WHERE s.digest = $1 AND s.created >= $2 AND k.revoked = 0"),
                   Blob{digest}, ToMicroseconds(min_time)));
}

void DeleteSession(Sql& sql, const std::string& digest) {
  sql.RunQuery("DELETE FROM sessions WHERE digest = $1", Blob{digest});
}

void AddAuditEvent(Sql& sql, const AuditEvent& event) {
  sql.RunQuery("INSERT INTO audit (happened, actor, action) VALUES ($1, $2, $3)",
               ToMicroseconds(event.time), event.actor, event.action);
}

std::vector<AuditEvent> ListAuditEvents(Sql& sql) {
  return ConvertRows(sql.RunQuery("SELECT happened, actor, action FROM audit ORDER BY id"),
                     ToAuditEvent);
}

}  // namespace endoeval::store
