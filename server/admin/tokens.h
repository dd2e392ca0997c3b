// Administration of the teams' tokens.
#pragma once

#include <optional>

#include "absl/time/time.h"
#include "server/store/database.h"

namespace endoeval {

struct TokenOptions {
  bool is_baseline = false;  // Makes the team a baseline. Fails for a team that registered itself.
  // Revokes the team's other tokens, without cancelling its jobs. Fails if the team does not exist.
  bool replaces_others = false;
};

// Returns a new token, of which only the digest is stored. Creates `team` if it does not exist.
absl::StatusOr<std::string> IssueToken(Database& database, const std::string& team, absl::Time now,
                                       const TokenOptions& options = {});

// Revokes the token `id` if it is set, and otherwise all tokens of `team`. Returns their count.
absl::StatusOr<int> RevokeTokens(Database& database, std::optional<int> id, const std::string& team,
                                 absl::Time now);

}  // namespace endoeval
