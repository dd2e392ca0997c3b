#include "server/store/challenges.h"

#include "absl/strings/str_cat.h"

namespace endoeval::store {
namespace {

Registration ToRegistration(const Row& row) {
  return {row[0].number,          row[1].text,       row[2].text, row[3].text, row[4].text,
          ParseTimeField(row[5]), row[6].number != 0};
}

}  // namespace

std::string FormatPhaseName(const std::string& challenge, const std::string& task,
                            const std::string& phase) {
  return absl::StrCat(challenge, "-", task, "-", phase);
}

void SaveChallenge(Sql& sql, const ChallengeRules& challenge) {
  DeleteChallenge(sql, challenge.name());
  sql.RunQuery("INSERT INTO challenges (name, rules) VALUES ($1, $2)", challenge.name(),
               SerializeMessage(challenge));
}

std::optional<ChallengeRules> FindChallenge(Sql& sql, const std::string& name) {
  return ParseFirstMessage<ChallengeRules>(
      sql.RunQuery("SELECT rules FROM challenges WHERE name = $1", name));
}

std::vector<ChallengeRules> ListChallenges(Sql& sql) {
  std::vector<ChallengeRules> challenges;
  for (const Row& row : sql.RunQuery("SELECT rules FROM challenges ORDER BY name")) {
    if (auto challenge = ParseMessage<ChallengeRules>(row[0]))
      challenges.push_back(*std::move(challenge));
  }
  return challenges;
}

void DeleteChallenge(Sql& sql, const std::string& name) {
  sql.RunQuery("DELETE FROM challenges WHERE name = $1", name);
}

void SaveRegistration(Sql& sql, const Registration& registration) {
  DeleteRegistration(sql, registration);
  sql.RunQuery(
      "INSERT INTO registrations (team, challenge, affiliation, email, terms_digest, created, "
      "is_approved) VALUES ($1, $2, $3, $4, $5, $6, $7)",
      registration.team_id, registration.challenge, registration.affiliation, registration.email,
      registration.terms_digest, ToMicroseconds(registration.created), registration.is_approved);
}

void DeleteRegistration(Sql& sql, const Registration& registration) {
  sql.RunQuery("DELETE FROM registrations WHERE team = $1 AND challenge = $2", registration.team_id,
               registration.challenge);
}

std::vector<Registration> ListRegistrations(Sql& sql, int64_t team_id) {
  return ConvertRows(
      sql.RunQuery("SELECT team, challenge, affiliation, email, terms_digest, created, is_approved "
                   "FROM registrations WHERE $1 IN (0, team) ORDER BY created, team",
                   team_id),
      ToRegistration);
}

int64_t CountRegistrations(Sql& sql, const std::string& challenge, bool is_approved) {
  return sql.QueryInteger(
      "SELECT count(*) FROM registrations WHERE challenge = $1 AND is_approved = $2", challenge,
      is_approved);
}

std::map<std::string, std::string> ListAffiliations(Sql& sql, const std::string& challenge) {
  std::map<std::string, std::string> affiliations;
  for (Row& row : sql.RunQuery("SELECT t.name, r.affiliation FROM registrations r JOIN teams t ON "
                               "t.id = r.team WHERE r.challenge = $1 AND r.is_approved = 1",
                               challenge))
    affiliations.emplace(std::move(row[0].text), std::move(row[1].text));
  return affiliations;
}

}  // namespace endoeval::store
