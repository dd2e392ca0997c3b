// Administration of teams and their registrations.
#pragma once

#include "absl/time/time.h"
#include "endoeval/v1/challenge.pb.h"
#include "server/store/database.h"

namespace endoeval {

// Returns the elements of `names` that are not the exact name of a team.
absl::StatusOr<std::vector<std::string>> FindUnknownTeams(Database& database,
                                                          std::vector<std::string> names);

// The team keeps its tokens, entries and memberships.
absl::Status RenameTeam(Database& database, const std::string& old_name,
                        const std::string& new_name, absl::Time now);

enum class RegistrationDecision { kApprove, kReject };

// Decides the pending registrations of `teams` for `challenge`. Either may be empty, which selects
// all. A rejection deletes the registration, and the team if it has no other. Returns the count.
absl::StatusOr<int> DecideRegistrations(Database& database, const std::vector<std::string>& teams,
                                        const std::string& challenge, RegistrationDecision decision,
                                        absl::Time now);

// Removes the team from every leaderboard, cancels its jobs and refuses its submissions. The team
// sees `reason`. An empty `reason` reinstates the team.
absl::Status SetDisqualification(Database& database, const std::string& team,
                                 const std::string& reason, absl::Time now);

// Adds `count` to the team's total quota on `benchmark`, and to its daily quota for today. A
// negative `count` reverts earlier extensions. Returns the team's remaining quota.
absl::StatusOr<v1::Quota> ExtendQuota(Database& database, const std::string& benchmark,
                                      const std::string& team, int count, absl::Time now);

// Deletes the team's uploads, and fails its pending submissions with `message`.
// REQUIRES: `sql` is in a write transaction.
void CancelTeamWork(Sql& sql, int64_t team_id, const std::string& message);

}  // namespace endoeval
