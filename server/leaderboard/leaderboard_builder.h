#pragma once

#include "server/leaderboard/standings.h"

namespace endoeval {

// Returns the redacted rows of `standings`, with the intervals and tests of the ranked ones.
v1::Leaderboard BuildLeaderboard(const Standings& standings);

}  // namespace endoeval
