// Maps requests to responses. Every handler gets its data for the request's Principal.
#pragma once

#include "server/common/monitoring.h"
#include "server/leaderboard/leaderboard_cache.h"
#include "server/web/account_routes.h"
#include "server/web/page_cache.h"
#include "server/web/pages.h"
#include "server/web/recent_pages.h"
#include "server/web/request_guards.h"

namespace endoeval {

inline constexpr int kDefaultFormsPerHour = 100;

// Thread-safe.
class Router {
 public:
  struct Options {
    PublicAddresses addresses = {};
    std::filesystem::path client_path = {};  // The executable that /download/endoeval serves.
    // Returns true if a new submission would be scored.
    std::function<bool()> is_ready = [] { return true; };
    // Returns the metrics that /metrics reports in addition to the submission and refusal counts.
    std::function<MetricFamilies()> collect_metrics = [] { return MetricFamilies(); };
    int forms_per_hour = kDefaultFormsPerHour;  // Per network or team; read at construction.
    bool is_behind_proxy = false;
  };

  // `leaderboards` must outlive the router.
  Router(const SubmissionCatalog& catalog, TeamAccounts accounts, LeaderboardCache& leaderboards,
         Options options)
      : catalog_(catalog),
        account_routes_(catalog, std::move(accounts)),
        leaderboards_(leaderboards),
        options_(std::move(options)),
        form_limiter_(options_.forms_per_hour) {}

  // Allows setting the addresses after the ports are bound.
  // REQUIRES: no request is being handled.
  Options& options() { return options_; }

  WebResponse HandleRequest(const WebRequest& request);

 private:
  struct RenderedPage {
    std::mutex mutex;
    std::shared_ptr<const v1::Leaderboard> leaderboard;
    std::string phase;  // Changes with time even if `leaderboard` does not.
    std::shared_ptr<const std::string> body;
  };

  absl::StatusOr<WebResponse> RouteGet(const WebRequest& request,
                                       const std::vector<std::string>& parts);
  absl::StatusOr<WebResponse> RoutePost(const WebRequest& request,
                                        const std::vector<std::string>& parts);
  absl::StatusOr<WebResponse> ServeIndex(const Principal& principal);
  absl::StatusOr<WebResponse> ServeChallenge(const Principal& principal, const std::string& name);
  absl::StatusOr<WebResponse> ServeLeaderboard(const Principal& principal, const std::string& name,
                                               const std::string& filter);
  // Unlike the two above, these always return the current state.
  absl::StatusOr<WebResponse> RenderChallenge(const Principal& principal, const std::string& name);
  absl::StatusOr<WebResponse> RenderLeaderboard(const Principal& principal, const std::string& name,
                                                const std::string& filter);
  absl::StatusOr<WebResponse> ServeSubmitPage(const Principal& principal, const std::string& name);
  absl::StatusOr<WebResponse> ServeEntry(const Principal& principal, int id);
  absl::StatusOr<WebResponse> ServeHistory(const Principal& principal, int id);
  absl::StatusOr<WebResponse> ServeClient();
  absl::StatusOr<WebResponse> ServeMetrics();

  SubmissionCatalog catalog_;
  AccountRoutes account_routes_;
  LeaderboardCache& leaderboards_;
  Options options_;
  RateLimiter form_limiter_;
  PageCache entry_pages_{size_t{32} << 20};
  std::mutex mutex_;
  // Keyed by the name in the path and the filter.
  std::map<std::pair<std::string, std::string>, RenderedPage> rendered_;
  std::shared_ptr<const std::string> client_bytes_;
  RecentPages recent_pages_;  // Last, because its threads use the other members.
};

}  // namespace endoeval
