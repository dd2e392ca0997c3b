#include "server/leaderboard/leaderboard_cache.h"

#include <ranges>
#include <set>

#include "server/leaderboard/leaderboard_builder.h"
#include "server/store/challenges.h"

namespace endoeval {

namespace {

// `challenge` omits the phases that `principal` may not view, and the damaged ones, without which
// the ranking would be wrong. Fails for the latter. Returns true if a task lacks its last phase.
absl::StatusOr<bool> CheckOmittedPhases(ReferenceLoader& references, Sql& sql,
                                        const Principal& principal,
                                        const v1::Challenge& challenge) {
  std::set<std::string> listed_names;
  for (const v1::Challenge::Task& task : challenge.tasks()) {
    for (const v1::Challenge::Phase& phase : task.phases())
      listed_names.insert(phase.benchmark().name());
  }
  bool lacks_last_phase = false;
  const ChallengeRules rules =
      store::FindChallenge(sql, challenge.name()).value_or(ChallengeRules());
  for (const ChallengeRules::Task& task : rules.tasks()) {
    for (const std::string& phase : task.phases()) {
      const std::string name = store::FormatPhaseName(rules.name(), task.name(), phase);
      if (listed_names.contains(name) || store::FindBenchmarkId(sql, name) == 0) continue;
      const absl::Status status = FindVisibleBenchmark(references, sql, principal, name).status();
      if (!absl::IsNotFound(status)) RETURN_IF_ERROR(AnnotateStatus(name, status));
      lacks_last_phase |= phase == *task.phases().rbegin();
    }
  }
  return lacks_last_phase;
}

}  // namespace

LeaderboardCache::CacheEntry& LeaderboardCache::GetEntry(const LoadedBenchmark& benchmark,
                                                         const Scope& scope) {
  const std::scoped_lock lock(mutex_);
  return entries_[{benchmark.row.id, scope.is_final, scope.label}];
}

absl::StatusOr<std::shared_ptr<const Standings>> LeaderboardCache::GetStandings(
    const Principal& principal, const std::string& name, const std::string& label,
    bool preview_final) {
  ASSIGN_OR_RETURN(const LoadedBenchmark snapshot,
                   FindVisibleBenchmark(references_, database_, principal, name));
  ASSIGN_OR_RETURN(const Scope scope, GetScope(snapshot, principal, label, preview_final));
  CacheEntry& cache = GetEntry(snapshot, scope);
  const std::scoped_lock lock(cache.standings_mutex);
  if (cache.standings && cache.standings->benchmark.row.revision >= snapshot.row.revision)
    return cache.standings;

  RETURN_IF_ERROR(database_.Read([&](Sql& sql) -> absl::Status {
    // Reloaded, so that the rules and the submissions come from one snapshot.
    ASSIGN_OR_RETURN(const LoadedBenchmark benchmark,
                     FindVisibleBenchmark(references_, sql, principal, name));
    RETURN_IF_ERROR(GetScope(benchmark, principal, label, preview_final).status());
    ASSIGN_OR_RETURN(Standings standings, ComputeStandings(sql, benchmark, scope, cache.scores));
    cache.standings = std::make_shared<const Standings>(std::move(standings));
    return absl::OkStatus();
  }));
  return cache.standings;
}

absl::StatusOr<std::shared_ptr<const v1::Leaderboard>> LeaderboardCache::GetLeaderboard(
    const Principal& principal, const std::string& name, const std::string& label,
    bool preview_final) {
  ASSIGN_OR_RETURN(const auto standings, GetStandings(principal, name, label, preview_final));
  CacheEntry& cache = GetEntry(standings->benchmark, standings->scope);
  const std::scoped_lock lock(cache.leaderboard_mutex);
  if (cache.leaderboard_revision < standings->benchmark.row.revision) {
    cache.leaderboard = std::make_shared<const v1::Leaderboard>(BuildLeaderboard(*standings));
    cache.leaderboard_revision = standings->benchmark.row.revision;
  }
  return cache.leaderboard;
}

absl::StatusOr<RankedChallenge> LeaderboardCache::GetChallenge(const Principal& principal,
                                                               const std::string& name,
                                                               bool preview_final) {
  RankedChallenge ranked;
  std::map<std::string, std::string> affiliations;
  bool lacks_last_phase = false;
  RETURN_IF_ERROR(database_.Read([&](Sql& sql) -> absl::Status {
    ASSIGN_OR_RETURN(ranked.challenge, FindRedactedChallenge(references_, sql, principal, name));
    ASSIGN_OR_RETURN(lacks_last_phase,
                     CheckOmittedPhases(references_, sql, principal, ranked.challenge));
    affiliations = store::ListAffiliations(sql, name);
    return absl::OkStatus();
  }));
  int final_task_count = 0;
  for (v1::Challenge::Task& task : *ranked.challenge.mutable_tasks()) {
    for (const v1::Challenge::Phase& phase : std::views::reverse(task.phases())) {
      ASSIGN_OR_RETURN(auto standings,
                       GetStandings(principal, phase.benchmark().name(), "", preview_final));
      if (standings->ranked.empty() && !standings->scope.is_final) continue;
      final_task_count += int{standings->scope.is_final && &phase == &*task.phases().rbegin()};
      task.set_ranked_phase(phase.name());
      ranked.standings[task.name()] = std::move(standings);
      break;
    }
  }
  ranked.challenge.set_final(!lacks_last_phase && final_task_count > 0 &&
                             final_task_count == ranked.challenge.tasks_size());
  AddOverallRanking(affiliations, ranked);
  return ranked;
}

}  // namespace endoeval
