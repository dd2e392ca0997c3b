#include "server/admin/tokens.h"

#include <algorithm>

#include "base/text.h"
#include "proto/details.h"
#include "server/admin/teams.h"
#include "server/common/access.h"
#include "server/common/audit.h"

namespace endoeval {
namespace {

// Revokes the active tokens that satisfy `predicate`, and returns them.
std::vector<store::Token> RevokeMatchingTokens(
    Sql& sql, absl::Time now, absl::FunctionRef<bool(const store::Token&)> predicate) {
  std::vector<store::Token> tokens = store::ListTokens(sql);
  std::erase_if(tokens,
                [&](const store::Token& token) { return token.revoked || !predicate(token); });
  for (const store::Token& token : tokens) {
    store::RevokeToken(sql, token.id, now);
    RecordAuditEvent(sql, now, absl::StrCat("revoked token ", token.id, " of ", token.team));
  }
  return tokens;
}

}  // namespace

absl::StatusOr<std::string> IssueToken(Database& database, const std::string& team, absl::Time now,
                                       const TokenOptions& options) {
  RETURN_IF_ERROR(CheckName("the team's name", team));
  return database.Write([&](Sql& sql) -> absl::StatusOr<std::string> {
    if (!options.replaces_others && !store::FindTeam(sql, team))
      store::AddTeam(sql, team, store::TeamKind::kInvited);
    ASSIGN_OR_RETURN(store::Team owner, FindExistingTeam(sql, team));
    if (options.is_baseline && !owner.is_baseline()) {
      if (owner.kind == store::TeamKind::kRegistered)
        return MakeInputError(
            "team '", owner.name,
            "' registered itself, so it cannot be a baseline; choose another name");
      owner.kind = store::TeamKind::kBaseline;
      store::UpdateTeam(sql, owner);
      store::IncrementAllRevisions(sql);
      RecordAuditEvent(sql, now, absl::StrCat("made ", owner.name, " a baseline"));
    }
    if (options.replaces_others)
      RevokeMatchingTokens(sql, now,
                           [&](const store::Token& token) { return token.team == owner.name; });
    const auto [token, id] = CreateToken(sql, owner, now);
    RecordAuditEvent(sql, now, absl::StrCat("issued token ", id, " to ", owner.name));
    return token;
  });
}

absl::StatusOr<int> RevokeTokens(Database& database, std::optional<int> id, const std::string& team,
                                 absl::Time now) {
  return database.Write([&](Sql& sql) -> absl::StatusOr<int> {
    const std::string name = store::FindTeam(sql, SanitizeText(team)).value_or(store::Team()).name;
    const std::vector<store::Token> revoked = RevokeMatchingTokens(
        sql, now,
        [&](const store::Token& token) { return id ? token.id == *id : token.team == name; });
    if (revoked.empty())
      return MakeInputError("no such active token; `endoeval-server tokens` lists them");
    const std::string& owner = revoked[0].team;
    if (std::ranges::none_of(store::ListTokens(sql), [&](const store::Token& token) {
          return token.team == owner && !token.revoked;
        }))
      CancelTeamWork(sql, store::FindTeam(sql, owner)->id,
                     "cancelled, because the team's tokens were revoked");
    return static_cast<int>(revoked.size());
  });
}

}  // namespace endoeval
