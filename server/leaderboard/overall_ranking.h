// The ranking across a challenge's tasks.
#pragma once

#include "server/leaderboard/standings.h"

namespace endoeval {

struct RankedChallenge {
  v1::Challenge challenge;
  // By task name: the standings of the task's `ranked_phase`, if it has one.
  std::map<std::string, std::shared_ptr<const Standings>> standings;
};

// Sets `ranked.challenge.overall` from `ranked.standings`. `affiliations` is keyed by team name.
void AddOverallRanking(const std::map<std::string, std::string>& affiliations,
                       RankedChallenge& ranked);

// Returns the overall rank of each row of `ranked.challenge.overall` in each bootstrap draw. A task
// whose sequences cannot be resampled contributes its actual ranks to every draw.
Draws ResampleOverallRanks(const RankedChallenge& ranked);

}  // namespace endoeval
