// The handlers of the forms, and of the pages that depend on who is signed in.
#pragma once

#include "server/submission/submission_catalog.h"
#include "server/submission/team_accounts.h"
#include "server/web/http_message.h"

namespace endoeval {

// The caller has applied the checks of request_guards.h to a POST request. Thread-safe.
class AccountRoutes {
 public:
  AccountRoutes(SubmissionCatalog catalog, TeamAccounts accounts)
      : catalog_(std::move(catalog)), accounts_(std::move(accounts)) {}

  absl::StatusOr<Principal> AuthenticateRequest(const WebRequest& request) {
    return accounts_.AuthenticateSession(request.session);
  }

  // Shows the form or, for a POST request, processes it.
  absl::StatusOr<WebResponse> ServeRegistration(const WebRequest& request,
                                                const Principal& principal, const std::string& name,
                                                const std::string& grpc_address);
  // Shows the sign-in form if `principal` is anonymous.
  absl::StatusOr<WebResponse> ServeTeamPage(const Principal& principal);

  // Returns the id of the approved team whose token the sign-in form has, or 0.
  int64_t FindSigningInTeam(const WebRequest& request);
  // If `is_https`, the browser sends the cookie only over TLS.
  absl::StatusOr<WebResponse> SignIn(const WebRequest& request, bool is_https);
  absl::StatusOr<WebResponse> SignOut(const WebRequest& request, bool is_https);

 private:
  SubmissionCatalog catalog_;
  TeamAccounts accounts_;
};

}  // namespace endoeval
