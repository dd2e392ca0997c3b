// Registration of teams for challenges, and their browser sessions.
#pragma once

#include "server/common/access.h"
#include "server/common/clock.h"
#include "server/store/challenges.h"

namespace endoeval {

inline constexpr absl::Duration kSessionLifetime = absl::Hours(30 * 24);

// The unvalidated fields of the registration form.
struct RegistrationForm {
  std::string team, affiliation, email;
  bool accepts_terms = false;
};

struct RegistrationReceipt {
  std::string team;
  std::string token;  // Empty if an existing team registered.
  bool is_approved = false;
};

// Thread-safe.
class TeamAccounts {
 public:
  // `database` must outlive the object.
  TeamAccounts(Database& database, WallClock clock)
      : database_(database), clock_(std::move(clock)) {}

  // Registers the team of `principal` for `challenge`, or a new team if `principal` is anonymous.
  // Returns kAlreadyExists if the name is taken, kPermissionDenied if registration is closed, and
  // kResourceExhausted at the challenge's limits.
  absl::StatusOr<RegistrationReceipt> RegisterTeam(const Principal& principal,
                                                   const std::string& challenge,
                                                   const RegistrationForm& form);

  // Maps each challenge for which the principal's team is registered to whether it is approved.
  absl::StatusOr<std::map<std::string, bool>> ListRegistrations(const Principal& principal);

  // Fails unless `token` is that of an approved team.
  absl::StatusOr<Principal> AuthenticateToken(const std::string& token);
  // Returns the secret of a new session, of which only the digest is stored. The session ends after
  // kSessionLifetime, or when `token` is revoked.
  absl::StatusOr<std::string> CreateSession(const std::string& token);
  // Returns the anonymous user if `session` is empty, unknown or has ended.
  absl::StatusOr<Principal> AuthenticateSession(const std::string& session);
  absl::Status EndSession(const std::string& session);

 private:
  Database& database_;
  WallClock clock_;
};

}  // namespace endoeval
