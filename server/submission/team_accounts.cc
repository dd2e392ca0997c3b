#include "server/submission/team_accounts.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/sha256.h"
#include "base/text.h"
#include "proto/details.h"

namespace endoeval {
namespace {

constexpr int kMaxSessionsPerToken = 32;

std::string CollapseSpaces(const std::string& text) {
  return absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty()), " ");
}

absl::Status CheckEmail(const std::string& email) {
  RETURN_IF_ERROR(CheckName("the email address", email));
  const size_t separator = email.rfind('@');
  if (separator != std::string::npos && separator > 0 && separator + 1 < email.size() &&
      !email.contains(' '))
    return absl::OkStatus();
  return MakeInputError("expected an email address such as name@example.org, got '", email, "'");
}

absl::Status CheckCapacity(Sql& sql, const ChallengeRules& challenge) {
  if (challenge.registration() == v1::Challenge::CLOSED)
    return MakePermissionError("registration is closed; ask the organiser for a token");
  const int64_t pending_count = store::CountRegistrations(sql, challenge.name(), false);
  if (challenge.registration() == v1::Challenge::APPROVAL &&
      pending_count >= challenge.max_pending_teams())
    return absl::ResourceExhaustedError(
        "too many teams await the organiser's approval; try again later");
  if (pending_count + store::CountRegistrations(sql, challenge.name(), true) >=
      challenge.max_teams())
    return absl::ResourceExhaustedError("the challenge has reached its maximum number of teams");
  return absl::OkStatus();
}

// A name in a member list is reserved even if no such team exists, because it grants access.
bool IsNameTaken(Sql& sql, const std::string& name) {
  const std::string key = store::ComputeNameKey(name);
  return store::FindTeam(sql, name) ||
         std::ranges::any_of(store::ListAllBenchmarks(sql), [&](const store::Benchmark& benchmark) {
           return std::ranges::contains(benchmark.rules.members(), key, store::ComputeNameKey);
         });
}

absl::StatusOr<store::Team> AddRegisteredTeam(Sql& sql, const std::string& name) {
  RETURN_IF_ERROR(CheckName("the team's name", name));
  if (store::ComputeNameKey(name).empty())
    return MakeInputError("the team's name has no visible character");
  if (IsNameTaken(sql, name)) {
    return absl::AlreadyExistsError(
        absl::StrCat("the name '", name,
                     "' is taken; names that differ only in case or spacing are the same. If it is "
                     "your team's, sign in, or ask the organiser to replace a lost token"));
  }
  return store::AddTeam(sql, name, store::TeamKind::kRegistered);
}

}  // namespace

absl::StatusOr<RegistrationReceipt> TeamAccounts::RegisterTeam(const Principal& principal,
                                                               const std::string& challenge,
                                                               const RegistrationForm& form) {
  return database_.Write([&](Sql& sql) -> absl::StatusOr<RegistrationReceipt> {
    const std::optional<ChallengeRules> rules = store::FindChallenge(sql, SanitizeText(challenge));
    if (!rules) return absl::NotFoundError("there is no such challenge");
    RETURN_IF_ERROR(CheckCapacity(sql, *rules));
    store::Team team = principal.team;
    RegistrationReceipt receipt{"", "", rules->registration() == v1::Challenge::OPEN};
    if (team.id == 0) {
      ASSIGN_OR_RETURN(team, AddRegisteredTeam(sql, CollapseSpaces(form.team)));
      receipt.token = CreateToken(sql, team, clock_()).first;
    } else if (team.kind != store::TeamKind::kRegistered ||
               std::ranges::contains(store::ListRegistrations(sql, team.id), challenge,
                                     &store::Registration::challenge)) {
      return absl::AlreadyExistsError("your team needs no further registration");
    }
    receipt.team = team.name;
    const store::Registration registration{
        team.id,
        challenge,
        CollapseSpaces(form.affiliation),
        CollapseSpaces(form.email),
        absl::BytesToHexString(Sha256::ComputeDigest(rules->terms())),
        clock_(),
        receipt.is_approved};
    RETURN_IF_ERROR(CheckName("the affiliation", registration.affiliation));
    RETURN_IF_ERROR(CheckEmail(registration.email));
    if (!form.accepts_terms) return MakeInputError("the terms must be accepted");
    store::SaveRegistration(sql, registration);
    return receipt;
  });
}

absl::StatusOr<std::map<std::string, bool>> TeamAccounts::ListRegistrations(
    const Principal& principal) {
  std::map<std::string, bool> approvals;
  if (principal.team.id == 0) return approvals;
  return database_.Fetch([&](Sql& sql) {
    for (const store::Registration& registration : store::ListRegistrations(sql, principal.team.id))
      approvals[registration.challenge] = registration.is_approved;
    return approvals;
  });
}

absl::StatusOr<Principal> TeamAccounts::AuthenticateToken(const std::string& token) {
  ASSIGN_OR_RETURN(Principal principal, Authenticate(database_, token));
  if (principal.team.id == 0) return absl::UnauthenticatedError("the token is empty");
  RETURN_IF_ERROR(CheckApproved(principal.team));
  return principal;
}

absl::StatusOr<std::string> TeamAccounts::CreateSession(const std::string& token) {
  RETURN_IF_ERROR(AuthenticateToken(token).status());
  std::string session = GenerateRandomHex(24);
  RETURN_IF_ERROR(database_.Write([&](Sql& sql) {
    store::AddSession(sql, Sha256::ComputeDigest(token), Sha256::ComputeDigest(session),
                      kMaxSessionsPerToken, clock_());
    return absl::OkStatus();
  }));
  return session;
}

absl::StatusOr<Principal> TeamAccounts::AuthenticateSession(const std::string& session) {
  if (session.empty()) return Principal();
  return database_.Fetch([&](Sql& sql) {
    return Principal{
        store::FindTeamBySession(sql, Sha256::ComputeDigest(session), clock_() - kSessionLifetime)
            .value_or(store::Team())};
  });
}

absl::Status TeamAccounts::EndSession(const std::string& session) {
  // An unknown session must not cost a write transaction, because signing out is not rate-limited.
  ASSIGN_OR_RETURN(const Principal principal, AuthenticateSession(session));
  if (principal.team.id == 0) return absl::OkStatus();
  return database_.Write([&](Sql& sql) {
    store::DeleteSession(sql, Sha256::ComputeDigest(session));
    return absl::OkStatus();
  });
}

}  // namespace endoeval
