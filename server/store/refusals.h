// The tables of each team's latest refusals, and of the counts of all refusals.
#pragma once

#include <map>

#include "endoeval/v1/challenge.pb.h"
#include "server/store/records.h"

namespace endoeval::store {

inline constexpr int kMaxRefusalsPerTeam = 100;

// Sanitises and truncates `benchmark` and `message`, and deletes the team's oldest refusals beyond
// kMaxRefusalsPerTeam. `submission_id` is 0 if no submission was queued.
void AddRefusal(Sql& sql, int64_t team_id, std::string_view benchmark, int submission_id,
                v1::Refusal::Cause cause, std::string_view message, absl::Time now);
// Oldest first. A `team_id` of 0 selects all teams.
std::vector<v1::Refusal> ListRefusals(Sql& sql, int64_t team_id);
// Includes deleted refusals, and causes that never occurred.
std::map<v1::Refusal::Cause, int64_t> CountRefusals(Sql& sql);

}  // namespace endoeval::store
