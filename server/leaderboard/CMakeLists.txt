endoeval_library(server_leaderboard
  SOURCES leaderboard_builder.cc leaderboard_cache.cc overall_ranking.cc ranking.cc stability.cc
          standings.cc
  PUBLIC server_common
  PRIVATE PkgConfig::HWY)
