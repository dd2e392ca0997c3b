// The pages of registration and sign-in, and a team's own page.
#pragma once

#include "server/submission/team_accounts.h"

namespace endoeval {

// `team` has the id 0 if nobody is signed in. `error` is OK for a form that was not submitted yet.
std::string RenderRegistrationPage(const v1::Challenge& challenge, const store::Team& team,
                                   bool is_registered, const RegistrationForm& form,
                                   const absl::Status& error);
std::string RenderReceiptPage(const v1::Challenge& challenge, const RegistrationReceipt& receipt,
                              const std::string& grpc_address);

std::string RenderSignInPage(const absl::Status& error);

// The messages must have been redacted for `team`.
struct TeamOverview {
  store::Team team;
  std::map<std::string, bool> approvals;  // By challenge name.
  std::vector<v1::Benchmark> benchmarks;
  std::vector<v1::Submission> submissions;
  std::vector<v1::Refusal> refusals;
};

std::string RenderTeamPage(TeamOverview overview);

}  // namespace endoeval
