endoeval_library(server_rpc
  SOURCES call_limiter.cc server.cc service.cc
  PUBLIC server_leaderboard server_submission
  PRIVATE grpc_reflection service)
