// The tables of teams, tokens, browser sessions and audit events.
#pragma once

#include "server/store/records.h"

namespace endoeval::store {

// Stored as integers.
enum class TeamKind {
  kInvited = 0,     // Created by the organiser. May submit to every benchmark that it can view.
  kBaseline = 1,    // The same, but unranked, and exempt from quotas and dates.
  kRegistered = 2,  // Created by the form. May submit only where it is approved or a member.
};

struct Team {
  int64_t id = 0;
  std::string name;
  TeamKind kind = TeamKind::kInvited;
  std::string disqualification = {};  // The reason; empty unless the team is disqualified.
  // The challenges for which it is approved. Not set by ListTeams().
  std::vector<std::string> challenges = {};

  bool is_baseline() const { return kind == TeamKind::kBaseline; }
  bool is_pending() const { return kind == TeamKind::kRegistered && challenges.empty(); }
};

struct Token {
  int64_t id;
  std::string team;
  absl::Time created;
  bool revoked;
};

struct AuditEvent {
  absl::Time time;
  std::string actor, action;
};

// Returns `name` in Unicode's NFKC form, case-folded, and without spaces or invisible characters.
// Names with the same key denote one team.
std::string ComputeNameKey(const std::string& name);

Team AddTeam(Sql& sql, const std::string& name, TeamKind kind);
// Compares by ComputeNameKey(). An exact match wins, because schema version 1 allowed several teams
// with one key.
std::optional<Team> FindTeam(Sql& sql, const std::string& name);
// Stores the name, kind and disqualification.
void UpdateTeam(Sql& sql, const Team& team);
// Also deletes its tokens, sessions and refusals.
// REQUIRES: the team has no registration, upload or submission.
void DeleteTeam(Sql& sql, int64_t id);
std::vector<Team> ListTeams(Sql& sql);
int64_t CountTeams(Sql& sql);

int64_t AddToken(Sql& sql, int64_t team_id, const std::string& digest, absl::Time now);
// Returns nullopt if the token is unknown or revoked.
std::optional<Team> FindTeamByToken(Sql& sql, const std::string& digest);
std::vector<Token> ListTokens(Sql& sql);
void RevokeToken(Sql& sql, int64_t id, absl::Time now);

// Adds a session for the token with `token_digest`, and deletes all but that token's latest
// `max_session_count`.
void AddSession(Sql& sql, const std::string& token_digest, const std::string& digest,
                int max_session_count, absl::Time now);
// Returns nullopt if the session is unknown or older than `min_time`, or its token is revoked.
std::optional<Team> FindTeamBySession(Sql& sql, const std::string& digest, absl::Time min_time);
void DeleteSession(Sql& sql, const std::string& digest);

void AddAuditEvent(Sql& sql, const AuditEvent& event);
std::vector<AuditEvent> ListAuditEvents(Sql& sql);

}  // namespace endoeval::store
