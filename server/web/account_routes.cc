#include "server/web/account_routes.h"

#include "absl/strings/ascii.h"
#include "server/common/log.h"
#include "server/web/account_pages.h"

namespace endoeval {
namespace {

// Returns the HTTP status of an error that a form displays, or 0 for any other status.
int GetFormErrorCode(const absl::Status& status) {
  if (IsInputError(status)) return 400;
  if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) return 403;
  if (absl::IsAlreadyExists(status)) return 409;
  return absl::IsResourceExhausted(status) ? 429 : 0;
}

bool IsChecked(const std::string& value) {
  return std::ranges::contains(std::array{"on", "yes", "true", "1"}, absl::AsciiStrToLower(value));
}

std::string GetTokenField(const WebRequest& request) {
  return std::string(absl::StripAsciiWhitespace(request.GetField("token")));
}

// An empty `session` deletes the cookie.
WebResponse RedirectWithSession(const std::string& session, bool is_https) {
  WebResponse response = MakeResponse(kTextType, "", 303);
  response.headers = {
      {"Location", "/team"},
      {"Set-Cookie", absl::StrCat(kSessionCookie, "=", session, "; Path=/; Max-Age=",
                                  session.empty() ? 0 : absl::ToInt64Seconds(kSessionLifetime),
                                  "; HttpOnly; SameSite=Lax", is_https ? "; Secure" : "")}};
  return response;
}

}  // namespace

absl::StatusOr<WebResponse> AccountRoutes::ServeRegistration(const WebRequest& request,
                                                             const Principal& principal,
                                                             const std::string& name,
                                                             const std::string& grpc_address) {
  ASSIGN_OR_RETURN(const v1::Challenge challenge, catalog_.FindChallenge(principal, name));
  const RegistrationForm form{request.GetField("team"), request.GetField("affiliation"),
                              request.GetField("email"),
                              IsChecked(request.GetField("accept_terms"))};
  absl::Status error;
  if (request.is_post) {
    const absl::StatusOr<RegistrationReceipt> receipt =
        accounts_.RegisterTeam(principal, name, form);
    if (receipt.ok()) {
      LogInfo("registered", {{"challenge", name},
                             {"team", receipt->team},
                             {"approved", int64_t{receipt->is_approved}}});
      return MakeResponse(kHtmlType, RenderReceiptPage(challenge, *receipt, grpc_address));
    }
    error = receipt.status();
    if (GetFormErrorCode(error) == 0) return error;
  }
  ASSIGN_OR_RETURN(const auto approvals, accounts_.ListRegistrations(principal));
  const bool is_registered =
      principal.team.id != 0 &&
      (principal.team.kind != store::TeamKind::kRegistered || approvals.contains(name));
  return MakeResponse(kHtmlType,
                      RenderRegistrationPage(challenge, principal.team, is_registered, form, error),
                      error.ok() ? 200 : GetFormErrorCode(error));
}

absl::StatusOr<WebResponse> AccountRoutes::ServeTeamPage(const Principal& principal) {
  if (principal.team.id == 0) return MakeResponse(kHtmlType, RenderSignInPage(absl::OkStatus()));
  TeamOverview overview{principal.team};
  ASSIGN_OR_RETURN(overview.approvals, accounts_.ListRegistrations(principal));
  ASSIGN_OR_RETURN(overview.benchmarks, catalog_.ListBenchmarks(principal));
  ASSIGN_OR_RETURN(overview.submissions,
                   catalog_.ListSubmissions(principal, {.team = principal.team.name}));
  ASSIGN_OR_RETURN(overview.refusals, catalog_.ListRefusals(principal));
  return MakeResponse(kHtmlType, RenderTeamPage(std::move(overview)));
}

int64_t AccountRoutes::FindSigningInTeam(const WebRequest& request) {
  return accounts_.AuthenticateToken(GetTokenField(request)).value_or(Principal()).team.id;
}

absl::StatusOr<WebResponse> AccountRoutes::SignIn(const WebRequest& request, bool is_https) {
  const absl::StatusOr<std::string> session = accounts_.CreateSession(GetTokenField(request));
  if (session.ok()) return RedirectWithSession(*session, is_https);
  if (GetFormErrorCode(session.status()) == 0) return session.status();
  return MakeResponse(kHtmlType, RenderSignInPage(session.status()),
                      GetFormErrorCode(session.status()));
}

absl::StatusOr<WebResponse> AccountRoutes::SignOut(const WebRequest& request, bool is_https) {
  RETURN_IF_ERROR(accounts_.EndSession(request.session));
  return RedirectWithSession("", is_https);
}

}  // namespace endoeval
