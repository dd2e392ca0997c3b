// Builds leaderboards and overall rankings, and caches each benchmark's until it changes.
#pragma once

#include <map>
#include <mutex>

#include "server/leaderboard/overall_ranking.h"

namespace endoeval {

// `label` and `preview_final` are as in GetScope(). Thread-safe.
class LeaderboardCache {
 public:
  // `database` and `references` must outlive the cache.
  LeaderboardCache(Database& database, ReferenceLoader& references)
      : database_(database), references_(references) {}

  // Returns the same pointer until the leaderboard changes.
  absl::StatusOr<std::shared_ptr<const v1::Leaderboard>> GetLeaderboard(
      const Principal& principal, const std::string& name, const std::string& label = "",
      bool preview_final = false);

  // The result has unredacted parts, which must not be disclosed.
  absl::StatusOr<std::shared_ptr<const Standings>> GetStandings(const Principal& principal,
                                                                const std::string& name,
                                                                const std::string& label = "",
                                                                bool preview_final = false);

  // Only the result's `challenge` may be disclosed.
  absl::StatusOr<RankedChallenge> GetChallenge(const Principal& principal, const std::string& name,
                                               bool preview_final = false);

 private:
  // Two mutexes, so that a challenge's page does not wait for a leaderboard's bootstrap.
  struct CacheEntry {
    std::mutex standings_mutex;
    ScoreCache scores;
    std::shared_ptr<const Standings> standings;

    std::mutex leaderboard_mutex;
    int64_t leaderboard_revision = -1;
    std::shared_ptr<const v1::Leaderboard> leaderboard;
  };

  CacheEntry& GetEntry(const LoadedBenchmark& benchmark, const Scope& scope);

  Database& database_;
  ReferenceLoader& references_;
  std::mutex mutex_;
  // Keyed by benchmark id and the fields of Scope.
  std::map<std::tuple<int64_t, bool, std::string>, CacheEntry> entries_;
};

}  // namespace endoeval
