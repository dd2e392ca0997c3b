#include "server/web/account_pages.h"

#include <algorithm>

#include "report/listings.h"
#include "report/score_tables.h"
#include "server/store/refusals.h"
#include "server/web/layout.h"
#include "server/web/markdown.h"

namespace endoeval {
namespace {

constexpr size_t kMaxListedSubmissions = 500;

std::string RenderQuotaTable(const std::vector<v1::Benchmark>& benchmarks) {
  HtmlTable table({{"Benchmark"}, {"State"}, {"Quota"}});
  for (const v1::Benchmark& benchmark : benchmarks) {
    table.AddRow(
        {{benchmark.title(), benchmark.name() + (benchmark.members_only() ? ", members only" : ""),
          "/b/" + benchmark.name(), "name"},
         {DescribeState(benchmark), "", "", "name"},
         {FormatQuota(benchmark.quota()), "", "", "name"}});
  }
  return table.Render("Quotas", /*is_sortable=*/false, "quotas");
}

}  // namespace

std::string RenderRegistrationPage(const v1::Challenge& challenge, const store::Team& team,
                                   bool is_registered, const RegistrationForm& form,
                                   const absl::Status& error) {
  TemplateContext fields{{"name", challenge.name()},
                         {"terms", RenderMarkdown(challenge.terms())},
                         {"signed_in_team", team.name},
                         {"team", form.team},
                         {"affiliation", form.affiliation},
                         {"email", form.email},
                         {"error", error.ok() ? "" : FormatAsSentence(error)}};
  const bool is_closed = challenge.registration() == v1::Challenge::CLOSED;
  fields.SetFlag("is_registered", is_registered)
      .SetFlag("is_closed", is_closed && !is_registered && error.ok())
      .SetFlag("has_form", !is_closed && !is_registered)
      .SetFlag("needs_approval", challenge.registration() == v1::Challenge::APPROVAL)
      .SetFlag("accepts_terms", form.accepts_terms);
  return RenderServedPage("Register for " + challenge.title(), {challenge.name()},
                          fields.Render("register.html"));
}

std::string RenderReceiptPage(const v1::Challenge& challenge, const RegistrationReceipt& receipt,
                              const std::string& grpc_address) {
  TemplateContext fields{
      {"name", challenge.name()}, {"token", receipt.token}, {"server", grpc_address}};
  fields.SetFlag("is_approved", receipt.is_approved);
  return RenderServedPage(receipt.team + " is registered", {challenge.name()},
                          fields.Render("receipt.html"));
}

std::string RenderSignInPage(const absl::Status& error) {
  return RenderServedPage(
      "Sign in", {},
      TemplateContext{{"error", error.ok() ? "" : FormatAsSentence(error)}}.Render("sign_in.html"));
}

std::string RenderTeamPage(TeamOverview overview) {
  std::ranges::reverse(overview.submissions);
  std::ranges::reverse(overview.refusals);
  TemplateContext fields{{"disqualification", overview.team.disqualification},
                         {"quotas", RenderQuotaTable(overview.benchmarks)},
                         {"max_refusal_count", absl::StrCat(store::kMaxRefusalsPerTeam)}};
  for (const auto& [challenge, is_approved] : overview.approvals)
    fields.AppendItem("registrations", {{"challenge", challenge},
                                        {"state", is_approved ? "approved" : "awaiting approval"}});
  if (overview.submissions.size() > kMaxListedSubmissions) {
    overview.submissions.resize(kMaxListedSubmissions);
    fields.SetText("listed_count", absl::StrCat(kMaxListedSubmissions));
  }
  if (!overview.submissions.empty()) {
    fields.SetText("submissions",
                   HtmlTable(MakeSubmissionTable(overview.submissions, overview.benchmarks,
                                                 /*include_team=*/false))
                       .Render("Submissions", /*is_sortable=*/true, "submissions"));
  }
  for (const v1::Refusal& refusal : overview.refusals) {
    fields.AppendItem("refusals", {{"time", FormatTimestamp(refusal.time())},
                                   {"benchmark", refusal.benchmark()},
                                   {"cause", FormatCause(refusal)},
                                   {"message", refusal.message()}});
  }
  fields.SetFlag("has_refusals", !overview.refusals.empty());
  return RenderServedPage(overview.team.name, {}, fields.Render("team.html"));
}

}  // namespace endoeval
