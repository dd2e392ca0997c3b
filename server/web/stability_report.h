// The organiser's reports on the stability of a ranking.
#pragma once

#include "server/leaderboard/overall_ranking.h"

namespace endoeval {

// The contents of each file of a report, by name: a self-contained index.html, and its tables as
// CSV.
using ReportFiles = std::map<std::string, std::string>;

// REQUIRES, for both: at least one team is ranked.
ReportFiles MakeStabilityReport(const Standings& standings);
ReportFiles MakeStabilityReport(const RankedChallenge& ranked);

}  // namespace endoeval
