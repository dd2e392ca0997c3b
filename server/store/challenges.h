// The tables of challenges and of the teams' registrations for them.
#pragma once

#include <map>

#include "server/store/records.h"
#include "server/store/rules.pb.h"

namespace endoeval::store {

struct Registration {
  int64_t team_id = 0;
  std::string challenge, affiliation, email;
  std::string terms_digest;  // The SHA-256 of the accepted terms, in hexadecimal.
  absl::Time created;
  bool is_approved = false;
};

// Returns the name of the benchmark of one phase.
std::string FormatPhaseName(const std::string& challenge, const std::string& task,
                            const std::string& phase);

// Replaces the challenge with the same name.
void SaveChallenge(Sql& sql, const ChallengeRules& challenge);
// Both omit a challenge whose rules are damaged; SaveChallenge() repairs it.
std::optional<ChallengeRules> FindChallenge(Sql& sql, const std::string& name);
std::vector<ChallengeRules> ListChallenges(Sql& sql);
// Retains the registrations.
void DeleteChallenge(Sql& sql, const std::string& name);

// Replaces the registration with the same team and challenge.
void SaveRegistration(Sql& sql, const Registration& registration);
void DeleteRegistration(Sql& sql, const Registration& registration);
// Oldest first. A `team_id` of 0 selects all teams.
std::vector<Registration> ListRegistrations(Sql& sql, int64_t team_id = 0);
int64_t CountRegistrations(Sql& sql, const std::string& challenge, bool is_approved);
// Maps the names of the teams that are approved for `challenge` to their affiliations.
std::map<std::string, std::string> ListAffiliations(Sql& sql, const std::string& challenge);

}  // namespace endoeval::store
