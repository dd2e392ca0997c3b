#include "server/web/router.h"

#include <prometheus/text_serializer.h>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "report/assets.h"
#include "report/challenge_tables.h"
#include "report/score_tables.h"
#include "server/common/log.h"
#include "server/web/challenge_pages.h"
#include "server/web/layout.h"

namespace endoeval {
namespace {

struct ExportFormat {
  std::string_view extension;
  const char *format, *type;
};
constexpr ExportFormat kExportFormats[] = {{".json", "json", "application/json"},
                                           {".csv", "csv", "text/csv; charset=utf-8"},
                                           {".tex", "latex", kTextType}};

// Returns `name` without the extension of an export format, and that format or null.
std::pair<std::string, const ExportFormat*> SplitExportName(const std::string& name) {
  for (const ExportFormat& format : kExportFormats) {
    if (name.ends_with(format.extension))
      return {name.substr(0, name.size() - format.extension.size()), &format};
  }
  return {name, nullptr};
}

// True if the request's path or filter is invalid or names nothing, which is reported as 404.
bool IsRequestError(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsInvalidArgument(status) ||
         absl::IsAlreadyExists(status);
}

// True for /SECTION/NAME/PAGE.
bool IsSubpage(const std::vector<std::string>& parts, const char* section, const char* page) {
  return parts.size() == 3 && parts[0] == section && parts[2] == page;
}

// Returns what FindChallenge() gives the same viewer.
v1::Challenge RemoveRanking(v1::Challenge challenge) {
  challenge.clear_overall();
  challenge.clear_final();
  for (v1::Challenge::Task& task : *challenge.mutable_tasks()) task.clear_ranked_phase();
  return challenge;
}

std::string MakeLeaderboardUrl(const std::string& name, const std::string& filter) {
  return absl::StrCat("/b/", EscapeUrl(name), "?filter=", filter);
}

// Every change to a scored submission, its team or its benchmark increments the revision.
std::string MakeEntryKey(const SubmissionView& view) {
  return absl::StrCat(view.submission.id(), " ", view.submission.state(), " ",
                      view.benchmark.row.revision, view.is_owner ? " owner" : "");
}

}  // namespace

WebResponse Router::HandleRequest(const WebRequest& request) {
  const std::vector<std::string> parts = absl::StrSplit(request.path, '/', absl::SkipEmpty());
  const absl::StatusOr<WebResponse> response =
      request.is_post ? RoutePost(request, parts) : RouteGet(request, parts);
  if (response.ok()) return *response;
  const std::string message(response.status().message());
  if (IsRequestError(response.status()))
    return MakeResponse(kHtmlType, RenderErrorPage("Not found", message), 404);
  LogError("page_failed", {{"error", message}});
  return MakeResponse(kHtmlType,
                      RenderErrorPage("Server error", "The cause is in the server's log."), 503);
}

absl::StatusOr<WebResponse> Router::RouteGet(const WebRequest& request,
                                             const std::vector<std::string>& parts) {
  const std::string& path = request.path;
  if (path == "/style.css")
    return MakeResponse("text/css; charset=utf-8", std::string(GetWebAsset("style.css")));
  if (path == "/sort.js")
    return MakeResponse("text/javascript; charset=utf-8", std::string(GetWebAsset("sort.js")));
  if (path == "/download/endoeval" && options_.addresses.has_client) return ServeClient();
  if (path == "/healthz") return MakeResponse(kTextType, "ok\n");
  if (path == "/metrics") return ServeMetrics();
  if (path == "/readyz")
    return options_.is_ready() && catalog_.CountSubmissions().ok()
               ? MakeResponse(kTextType, "ready\n")
               : MakeResponse(kTextType, "not ready\n", 503);

  ASSIGN_OR_RETURN(const Principal principal, account_routes_.AuthenticateRequest(request));
  if (parts.empty()) return ServeIndex(principal);
  if (path == "/team" || path == "/sign-in") return account_routes_.ServeTeamPage(principal);
  if (parts[0] == "c" && parts.size() == 2) return ServeChallenge(principal, parts[1]);
  if (IsSubpage(parts, "c", "register"))
    return account_routes_.ServeRegistration(request, principal, parts[1], options_.addresses.grpc);
  if (IsSubpage(parts, "c", "terms")) {
    ASSIGN_OR_RETURN(const v1::Challenge challenge, catalog_.FindChallenge(principal, parts[1]));
    return MakeResponse(kHtmlType, RenderTermsPage(challenge));
  }
  if (parts[0] == "b" && parts.size() == 2)
    return ServeLeaderboard(principal, parts[1], request.filter);
  if (IsSubpage(parts, "b", "submit")) return ServeSubmitPage(principal, parts[1]);
  const bool is_history = IsSubpage(parts, "e", "history");
  if (int id = 0;
      parts[0] == "e" && (parts.size() == 2 || is_history) && absl::SimpleAtoi(parts[1], &id))
    return is_history ? ServeHistory(principal, id) : ServeEntry(principal, id);
  return absl::NotFoundError("There is no such page.");
}

absl::StatusOr<WebResponse> Router::RoutePost(const WebRequest& request,
                                              const std::vector<std::string>& parts) {
  if (request.path != "/sign-in" && request.path != "/sign-out" &&
      !IsSubpage(parts, "c", "register"))
    return MakeResponse(kTextType, "This page is read-only.\n", 405);
  const PublicAddresses& addresses = options_.addresses;
  if (IsCrossOriginRequest(request, addresses.base_url))
    return MakeResponse(kHtmlType,
                        RenderErrorPage("Forbidden", "The form was sent from another site."), 403);
  const bool is_https = options_.is_behind_proxy || addresses.base_url.starts_with("https://");
  if (request.path == "/sign-out") return account_routes_.SignOut(request, is_https);

  // Counting a team's sign-ins apart keeps others on its network from locking it out.
  const int64_t team_id =
      request.path == "/sign-in" ? account_routes_.FindSigningInTeam(request) : 0;
  const absl::Duration delay =
      form_limiter_.AdmitRequest(team_id != 0 ? absl::StrCat("sign-ins of team ", team_id)
                                              : GetClientNetwork(request, options_.is_behind_proxy),
                                 absl::Now());
  if (delay > absl::ZeroDuration()) {
    const std::string message = absl::StrCat(
        "Your ", team_id != 0 ? "team" : "network", " has sent ", options_.forms_per_hour,
        " forms within an hour, which is the limit. Try again in ", absl::ToInt64Minutes(delay) + 1,
        " min.");
    WebResponse response =
        MakeResponse(kHtmlType, RenderErrorPage("Too many requests", message), 429);
    response.headers.emplace_back("Retry-After", absl::StrCat(absl::ToInt64Seconds(delay) + 1));
    return response;
  }
  if (request.path == "/sign-in") return account_routes_.SignIn(request, is_https);
  ASSIGN_OR_RETURN(const Principal principal, account_routes_.AuthenticateRequest(request));
  return account_routes_.ServeRegistration(request, principal, parts[1], addresses.grpc);
}

absl::StatusOr<WebResponse> Router::ServeIndex(const Principal& principal) {
  ASSIGN_OR_RETURN(const std::vector<v1::Challenge> challenges, catalog_.ListChallenges(principal));
  ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> benchmarks, catalog_.ListBenchmarks(principal));
  return MakeResponse(kHtmlType, RenderIndexPage(challenges, benchmarks));
}

absl::StatusOr<WebResponse> Router::ServeChallenge(const Principal& principal,
                                                   const std::string& name) {
  const auto get_rules = [&] {
    return catalog_.FindChallenge(principal, name).value_or(v1::Challenge()).SerializeAsString();
  };
  // After an error the page expires, and the next request reports the error.
  const auto refresh = [this, principal, name] { RenderChallenge(principal, name).IgnoreError(); };
  if (auto body = recent_pages_.FindPage("/c/" + name, get_rules, refresh))
    return WebResponse{200, kHtmlType, std::move(body)};
  return RenderChallenge(principal, name);
}

absl::StatusOr<WebResponse> Router::RenderChallenge(const Principal& principal,
                                                    const std::string& name) {
  const auto [challenge_name, format] = SplitExportName(name);
  const absl::Time start_time = absl::Now();
  const absl::StatusOr<RankedChallenge> ranked =
      leaderboards_.GetChallenge(principal, challenge_name);
  if (ranked.ok()) {
    const v1::Challenge& challenge = ranked->challenge;
    if (format != nullptr)
      return MakeResponse(format->type, FormatChallenge(format->format, challenge));
    WebResponse response = MakeResponse(kHtmlType, RenderChallengePage(challenge));
    recent_pages_.AddPage("/c/" + name, RemoveRanking(challenge).SerializeAsString(),
                          challenge.overall_size(), response.body, start_time);
    return response;
  }
  if (format != nullptr || IsRequestError(ranked.status())) return ranked.status();
  // Damage to one phase must not take down the page that leads to the others.
  ASSIGN_OR_RETURN(const v1::Challenge unranked, catalog_.FindChallenge(principal, challenge_name));
  LogError("page_failed", {{"error", std::string(ranked.status().message())}});
  return MakeResponse(kHtmlType, RenderChallengePage(unranked, /*is_ranking_available=*/false));
}

absl::StatusOr<WebResponse> Router::ServeLeaderboard(const Principal& principal,
                                                     const std::string& name,
                                                     const std::string& filter) {
  const auto get_rules = [&] {
    const absl::StatusOr<LoadedBenchmark> loaded = catalog_.FindBenchmark(principal, name);
    return loaded.ok() ? RedactBenchmark(*loaded).value_or(v1::Benchmark()).SerializeAsString()
                       : "";
  };
  const auto refresh = [this, principal, name, filter] {
    RenderLeaderboard(principal, name, filter).IgnoreError();
  };
  if (auto body = recent_pages_.FindPage(MakeLeaderboardUrl(name, filter), get_rules, refresh))
    return WebResponse{200, kHtmlType, std::move(body)};
  return RenderLeaderboard(principal, name, filter);
}

absl::StatusOr<WebResponse> Router::RenderLeaderboard(const Principal& principal,
                                                      const std::string& name,
                                                      const std::string& filter) {
  const auto [benchmark_name, format] = SplitExportName(name);
  const absl::Time start_time = absl::Now();
  ASSIGN_OR_RETURN(const auto leaderboard,
                   leaderboards_.GetLeaderboard(principal, benchmark_name, filter));
  const std::string phase = FormatPhase(leaderboard->benchmark(), absl::Now());
  RenderedPage& rendered = [&]() -> RenderedPage& {
    const std::scoped_lock lock(mutex_);
    return rendered_[{name, filter}];
  }();
  const std::scoped_lock lock(rendered.mutex);
  if (rendered.leaderboard != leaderboard || rendered.phase != phase) {
    rendered.body = std::make_shared<const std::string>(
        format != nullptr ? FormatLeaderboard(format->format, *leaderboard)
                          : RenderLeaderboardPage(*leaderboard));
    rendered.leaderboard = leaderboard;
    rendered.phase = phase;
  }
  if (format != nullptr) return WebResponse{200, format->type, rendered.body};
  recent_pages_.AddPage(MakeLeaderboardUrl(name, filter),
                        leaderboard->benchmark().SerializeAsString(), leaderboard->entries_size(),
                        rendered.body, start_time);
  return WebResponse{200, kHtmlType, rendered.body};
}

absl::StatusOr<WebResponse> Router::ServeSubmitPage(const Principal& principal,
                                                    const std::string& name) {
  ASSIGN_OR_RETURN(const LoadedBenchmark loaded, catalog_.FindBenchmark(principal, name));
  ASSIGN_OR_RETURN(v1::Benchmark benchmark, RedactBenchmark(loaded));
  if (principal.team.id != 0) {
    ASSIGN_OR_RETURN(const std::vector<v1::Benchmark> with_quotas,
                     catalog_.ListBenchmarks(principal));
    if (const auto found = std::ranges::find(with_quotas, name, &v1::Benchmark::name);
        found != with_quotas.end())
      benchmark = *found;
  }
  ASSIGN_OR_RETURN(const v1::Manifest manifest, RedactManifest(loaded, /*include_frames=*/false));
  return MakeResponse(kHtmlType, RenderSubmitPage(benchmark, manifest, options_.addresses));
}

absl::StatusOr<WebResponse> Router::ServeEntry(const Principal& principal, int id) {
  ASSIGN_OR_RETURN(SubmissionView view,
                   catalog_.ViewSubmission(principal, id, /*include_result=*/false));
  if (auto body = entry_pages_.FindPage(MakeEntryKey(view)))
    return WebResponse{200, kHtmlType, std::move(body)};
  ASSIGN_OR_RETURN(view, catalog_.ViewSubmission(principal, id));
  ASSIGN_OR_RETURN(const v1::Benchmark benchmark, RedactBenchmark(view.benchmark));
  WebResponse response = MakeResponse(
      kHtmlType, RenderEntryPage(benchmark, view.submission,
                                 view.result ? *view.result : v1::Result::default_instance()));
  if (view.result) entry_pages_.AddPage(MakeEntryKey(view), response.body);
  return response;
}

absl::StatusOr<WebResponse> Router::ServeHistory(const Principal& principal, int id) {
  ASSIGN_OR_RETURN(const SubmissionView view,
                   catalog_.ViewSubmission(principal, id, /*include_result=*/false));
  const v1::Submission& entry = view.submission;
  ASSIGN_OR_RETURN(const v1::Benchmark benchmark, RedactBenchmark(view.benchmark));
  ASSIGN_OR_RETURN(const std::vector<v1::Submission> submissions,
                   catalog_.ListSubmissions(
                       principal, {entry.benchmark(), entry.team(), entry.details().method()}));
  if (submissions.empty()) return absl::NotFoundError("The entry has just been withdrawn.");
  return MakeResponse(kHtmlType, RenderHistoryPage(benchmark, submissions));
}

absl::StatusOr<WebResponse> Router::ServeClient() {
  const std::scoped_lock lock(mutex_);
  if (!client_bytes_) {
    absl::StatusOr<std::string> program = ReadSmallFile(options_.client_path, uint64_t{1} << 30);
    if (!program.ok()) return MakeInternalError(program.status().message());
    client_bytes_ = std::make_shared<const std::string>(*std::move(program));
  }
  return WebResponse{200, "application/octet-stream", client_bytes_};
}

absl::StatusOr<WebResponse> Router::ServeMetrics() {
  ASSIGN_OR_RETURN(const auto counts, catalog_.CountSubmissions());
  prometheus::MetricFamily submissions{
      "endoeval_submissions", "Submissions by state.", prometheus::MetricType::Gauge, {}};
  for (const auto& [state, count] : counts)
    AddSample(submissions, count,
              {{"state", absl::AsciiStrToLower(v1::Submission::State_Name(state))}});
  ASSIGN_OR_RETURN(const auto refusal_counts, catalog_.CountRefusals());
  prometheus::MetricFamily refusals{"endoeval_refusals_total",
                                    "Refused submission attempts by cause.",
                                    prometheus::MetricType::Counter,
                                    {}};
  for (const auto& [cause, count] : refusal_counts)
    AddSample(refusals, count, {{"cause", absl::AsciiStrToLower(v1::Refusal::Cause_Name(cause))}});
  MetricFamilies families = {std::move(submissions), std::move(refusals)};
  families.append_range(options_.collect_metrics());
  return MakeResponse("text/plain; version=0.0.4",
                      prometheus::TextSerializer().Serialize(families));
}

}  // namespace endoeval
