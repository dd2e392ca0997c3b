// The HTML tables and charts of a leaderboard.
#pragma once

#include "endoeval/v1/challenge.pb.h"
#include "report/html.h"

namespace endoeval {

HtmlTable::Column MakeColumn(const v1::Metric& metric);

// REQUIRES, for the following functions: `leaderboard` has at least one entry.
std::string RenderLeaderboardTable(const v1::Leaderboard& leaderboard);
std::vector<Figure> MakeLeaderboardFigures(const v1::Leaderboard& leaderboard,
                                           const v1::Metric& ranking_metric);
// Renders `metric` with a row per team and a column per corruption, coloured by the ranking metric.
std::string RenderHeatMap(const v1::Leaderboard& leaderboard, const v1::Metric& metric);

}  // namespace endoeval
